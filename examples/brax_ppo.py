"""Brax's own PPO on a robot, on the CPU, from its state or from its own camera.

python examples/brax_ppo.py playground/CheetahRun-v0 --steps 1000000
python examples/brax_ppo.py playground/CartpoleBalance-v0 --vision --steps 1000000
"""

import argparse
import dataclasses
import functools
from pathlib import Path

import jax.numpy as jnp
from brax.training.agents.ppo import networks
from brax.training.agents.ppo import train as ppo

import envcore
from envcore.jax_batch import wrap_for_training
from envcore.toolkit.commands import parse_env_options

VIEW = "pixels/view_0"


def features(pictures):
    """Flatten what stands out from each row of the last channel, and what differs from the first.

    A cartpole's channels are its last three frames, so these are its place and its motion.
    """
    last = pictures[..., -1]
    both = jnp.stack([last - last.mean(-1, keepdims=True), 4 * (last - pictures[..., 0])], -1)
    return 4 * both.reshape(*both.shape[:-3], -1)


def pixel_networks(sizes, action_size, **_):
    """Dense layers on the pixels. Inside a loop, XLA's convolutions are very slow on a CPU."""
    (size,) = features(jnp.zeros(sizes[VIEW])).shape
    layers = {"policy_hidden_layer_sizes": (64, 64), "value_hidden_layer_sizes": (64, 64)}
    dense = networks.make_ppo_networks(size, action_size, **layers)

    def seeing(network):
        return dataclasses.replace(
            network, apply=lambda _, params, obs: network.apply(None, params, features(obs[VIEW]))
        )

    return dense.replace(
        policy_network=seeing(dense.policy_network), value_network=seeing(dense.value_network)
    )


FROM_PIXELS = {
    "network_factory": pixel_networks,
    "normalize_observations": False,
    "num_envs": 64,
    "learning_rate": 1e-4,
    "learning_rate_schedule": "ADAPTIVE_KL",
    "num_evals": 11,
}


def train(env, steps: int, **settings):
    """Train a small network, and return what `ppo.train` does."""
    has_critic_obs = isinstance(env.observation_size, dict)
    defaults = {
        "network_factory": functools.partial(
            networks.make_ppo_networks,
            policy_hidden_layer_sizes=(128, 128),
            value_hidden_layer_sizes=(128, 128),
            value_obs_key="privileged_state" if has_critic_obs else "state",
        ),
        "normalize_observations": True,
        "wrap_env_fn": wrap_for_training,
        "episode_length": getattr(env, "episode_length", 1000),
        "action_repeat": getattr(env, "action_repeat", 1),
        "num_envs": 256,
        "batch_size": 32,
        "num_minibatches": 8,
        "unroll_length": 20,
        "num_updates_per_batch": 4,
        "learning_rate": 1e-3,
        "entropy_cost": 3e-3,
        "discounting": 0.97,
        "max_grad_norm": 1.0,
        "num_evals": 6,
        "num_eval_envs": 16,
        "deterministic_eval": True,
        "progress_fn": lambda step, metrics: print(
            f"step {step}: return {metrics['eval/episode_reward']:.1f}", flush=True
        ),
    }
    return ppo.train(env, steps, **defaults | settings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("id", nargs="?", default="playground/Go1JoystickFlatTerrain-v0")
    parser.add_argument("--steps", type=int, default=5_000_000)
    parser.add_argument("--checkpoints", type=lambda text: str(Path(text).absolute()))
    parser.add_argument("--vision", action="store_true", help="use the task's vision mode")
    parser.add_argument("--seed", type=int, default=0, help="of the training")
    parser.add_argument("--option", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    pairs = [*args.option, *(["config_overrides.vision=true"] if args.vision else [])]
    robot = envcore.make_jax(args.id, **parse_env_options(args.id, pairs))
    settings = FROM_PIXELS if args.vision else {}
    train(robot, args.steps, seed=args.seed, save_checkpoint_path=args.checkpoints, **settings)
