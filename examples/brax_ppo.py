"""Brax's own PPO on a robot, on the CPU, with MuJoCo's C engine for the physics.

python examples/brax_ppo.py playground/CheetahRun-v0 --steps 1000000
"""

import argparse
import functools
from pathlib import Path

from brax.training.agents.ppo import networks
from brax.training.agents.ppo import train as ppo

import envcore
from envcore.jax_batch import wrap_for_training


def train(env, steps: int, **settings):
    """Train a small network, and return what `ppo.train` does."""
    has_critic_obs = isinstance(env.observation_size, dict)
    network = functools.partial(
        networks.make_ppo_networks,
        policy_hidden_layer_sizes=(128, 128),
        value_hidden_layer_sizes=(128, 128),
        value_obs_key="privileged_state" if has_critic_obs else "state",
    )
    defaults = {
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
    return ppo.train(
        env,
        steps,
        network_factory=network,
        normalize_observations=True,
        **defaults | settings,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("id", nargs="?", default="playground/Go1JoystickFlatTerrain-v0")
    parser.add_argument("--steps", type=int, default=5_000_000)
    parser.add_argument("--checkpoints", type=lambda text: str(Path(text).absolute()))
    args = parser.parse_args()
    robot = envcore.make_jax(args.id, impl="mujoco")
    train(robot, args.steps, save_checkpoint_path=args.checkpoints)
