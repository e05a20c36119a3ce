"""Brax's own trainers, unedited, on the C engine. `make compat` runs these on the newest JAX."""

import functools

import jax
import numpy as np
import pytest
from brax.training.agents.ppo import networks as ppo_networks
from brax.training.agents.ppo import train as ppo
from brax.training.agents.sac import networks as sac_networks
from brax.training.agents.sac import train as sac
from mujoco_playground import wrapper

import envcore
from envcore.jax_batch import wrap_for_training

pytestmark = pytest.mark.long

SHORT = {"num_timesteps": 400, "episode_length": 10, "num_envs": 4, "num_eval_envs": 2}
TRAINERS = {
    "ppo": functools.partial(
        ppo.train,
        batch_size=4,
        num_minibatches=1,
        log_training_metrics=True,
        network_factory=functools.partial(
            ppo_networks.make_ppo_networks,
            policy_hidden_layer_sizes=(8,),
            value_hidden_layer_sizes=(8,),
        ),
    ),
    "sac": functools.partial(
        sac.train,
        batch_size=8,
        min_replay_size=16,
        network_factory=functools.partial(sac_networks.make_sac_networks, hidden_layer_sizes=(8,)),
    ),
}


def heavier(model, rng):
    masses = jax.vmap(lambda key: model.body_mass * jax.random.uniform(key, minval=1, maxval=2))(
        rng
    )
    axes = jax.tree.map(lambda _: None, model).tree_replace({"body_mass": 0})
    return model.replace(body_mass=masses), axes


@pytest.mark.parametrize(
    "wrap", [wrap_for_training, wrapper.wrap_for_brax_training], ids=["ours", "theirs"]
)
@pytest.mark.parametrize("trainer", TRAINERS)
def test_trains_with_randomised_models(trainer, wrap):
    env = envcore.make_jax("playground/CartpoleBalance-v0", impl="mujoco")
    *_, metrics = TRAINERS[trainer](env, **SHORT, wrap_env_fn=wrap, randomization_fn=heavier)
    assert metrics["eval/avg_episode_length"] == 10 and 5 < metrics["eval/episode_reward"] <= 10
    assert np.isfinite([value for key, value in metrics.items() if "loss" in key]).all()
