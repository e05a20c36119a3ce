"""The calls that TensorNEAT's pipeline makes."""

from typing import Any, NamedTuple

import av
import brax.envs
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import envcore
from envcore_brax.tensorneat import BraxProblem

pytestmark = pytest.mark.slow

GAINS = jnp.array([[0.0, 0, 0, 0], [0.1, 3, 0.2, 0.4]])


class State(NamedTuple):
    randkey: Any
    problem_obs_mean: Any = None
    problem_obs_std: Any = None

    def register(self, **values):
        return self._replace(**values)


def forward(state, gains, obs):
    return jnp.tanh(gains @ obs)[None]


def noisy(key, forward, obs):
    return forward(obs) + 0.01 * jax.random.normal(key)


def test_fitness_is_the_mean_return_of_upstreams_episodes():
    problem = BraxProblem("inverted_pendulum", "generalized", 40, 2, noisy)
    assert (problem.jitable, problem.input_shape, problem.output_shape) == (True, (4,), (1,))
    state, keys = problem.setup(State(None)), jax.random.split(jax.random.PRNGKey(0))
    fitness = jax.jit(
        lambda keys, gains: jax.vmap(problem.evaluate, (None, 0, None, 0))(
            state, keys, forward, gains
        )
    )(keys, GAINS)
    env = brax.envs.get_environment("inverted_pendulum")
    reset, step, returns = jax.jit(env.reset), jax.jit(env.step), []
    for key in jax.random.split(keys[0]):
        world, total = reset(jax.random.split(key)[0]), 0
        while not world.done:
            world = step(world, noisy(key, lambda obs: jnp.zeros(1), world.obs))
            key, total = jax.random.split(key)[0], total + world.reward
        returns.append(total)
    assert fitness.tolist() == [np.mean(returns), 40] and fitness[0] < 40


def test_normalisation_and_show(tmp_path, capsys):
    sampling = {"sample_policy": lambda key, obs: jnp.ones(1), "sample_episodes": 3}
    problem = BraxProblem("inverted_pendulum", max_step=2, obs_normalization=True, **sampling)
    state = problem.setup(State(jax.random.PRNGKey(0)))
    # Half of the observations are at rest, and half are after one push.
    assert state.problem_obs_mean[2] == pytest.approx(state.problem_obs_std[2], rel=0.05)
    frames = problem.show(state, state.randkey, forward, GAINS[0], height=48, width=64)
    assert frames.shape == (3, 48, 64, 3) and frames.max() > 100
    assert capsys.readouterr().out == "Total reward: 2.0\n"
    problem.show(state, state.randkey, forward, GAINS[0], tmp_path / "a.mp4", 48, 64, "mp4")
    with av.open(str(tmp_path / "a.mp4")) as video:
        assert len(list(video.decode())) == 3
    with pytest.raises(envcore.OptionError, match="sample_policy"):
        BraxProblem(obs_normalization=True, sample_episodes=1)
