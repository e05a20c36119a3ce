"""A JAX task with no simulator."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from envcore.jax_batch import JaxOptions, JaxTask, JaxVectorEnv


class State(NamedTuple):
    position: Any
    obs: Any
    reward: Any
    done: Any
    metrics: Any
    info: Any


def reset(key):
    position, zero = jax.random.uniform(key), jnp.zeros(())
    return State(position, jnp.array([position, zero]), zero, zero, {"speed": zero}, {"age": zero})


def step(state, action):
    """Falls beyond 2. The action -1 gives infinity."""
    position, age = state.position + jnp.log1p(action[0]), state.info["age"] + 1
    return State(
        position,
        jnp.array([position, age]),
        position,
        1.0 * (position > 2),
        {"speed": action[0]},
        {"age": age},
    )


TASK, COUNT = JaxTask("toy", reset, step, 1, 0.1), 40


def batch(mode="SameStep", limit=5, **options):
    return JaxVectorEnv(
        TASK, COUNT, JaxOptions(**options), autoreset_mode=mode, max_episode_steps=limit
    )
