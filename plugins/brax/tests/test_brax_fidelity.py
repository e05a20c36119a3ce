"""Each task against Brax's own env."""

import brax.envs
import gymnasium
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from processes import python

from envcore_brax.config import BACKENDS, TASKS

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Brax System")]

KEY = jax.random.PRNGKey(3)
CLOSE = {"rtol": 1e-4, "atol": 1e-4}  # float32, compiled with other neighbours
QUICK_TO_COMPILE = ["InvertedPendulum", "Swimmer"]
PAIRS = [("Ant", backend) for backend in BACKENDS]
PAIRS += [
    (name, "generalized" if name == "Swimmer" else "spring") for name in TASKS if name != "Ant"
]


@pytest.mark.parametrize(
    ("name", "backend"),
    [
        pytest.param(*pair, marks=() if pair[0] in QUICK_TO_COMPILE else pytest.mark.long)
        for pair in PAIRS
    ],
)
def test_equals_upstream(name, backend):
    # Ours first: upstream's Swimmer cannot step on this JAX until the plugin has mended it.
    ours = gymnasium.make(f"envcore:brax/{name}-v0", backend=backend)
    theirs = brax.envs.get_environment(TASKS[name][0], backend=backend)
    actions = np.random.default_rng(0).uniform(-1, 1, (5, theirs.action_size)).astype(np.float32)

    def step(state, action):
        state = theirs.step(state, action)
        return state, (state.obs, state.reward, state.done, dict(state.metrics))

    @jax.jit
    def episode(key):
        state = theirs.reset(key)
        return state.obs, jax.lax.scan(step, state, actions)[1]

    start, expected = episode(KEY)
    assert_allclose(ours.reset(seed=3)[0], start, **CLOSE)
    for index, action in enumerate(actions):
        obs, reward, terminated, _, info = ours.step(action)
        their_obs, their_reward, done, metrics = jax.tree.map(
            lambda a, i=index: np.asarray(a)[i], expected
        )
        # Relative to the largest value: some observations hold forces in the hundreds.
        assert np.abs(obs - their_obs).max() <= 1e-3 * max(np.abs(their_obs).max(), 1)
        assert reward == pytest.approx(their_reward, rel=1e-3, abs=1e-3) and terminated == done
        expected_info = {**jax.tree.map(float, metrics), "diverged": False}
        assert info == pytest.approx(expected_info, rel=1e-3, abs=1e-3)


def test_equals_upstream_at_the_optimisation_level_that_users_have():
    case = f"{__file__}::test_equals_upstream[InvertedPendulum-spring]"
    assert "1 passed" in python("-m", "pytest", "-q", case, env={"XLA_FLAGS": ""}).stdout
