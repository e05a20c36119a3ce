"""The shared batch, on a toy simulator such as an outside plugin would bring."""

import os

import jax
import jax.numpy as jnp
import numpy as np
import processes
import pytest
from gymnasium.wrappers import TimeLimit
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from toy_task import COUNT, TASK, batch, reset, step

import envcore
from envcore.jax_batch import JaxEnv, JaxTask, JaxVectorEnv
from envcore.jax_batch.unrolled_random import lower_with_unrolled_random

pytestmark = pytest.mark.slow


@given(
    seed=st.integers(0, 2**40),
    mode=st.sampled_from(["NextStep", "SameStep", "Disabled"]),
    env=st.integers(0, COUNT - 1),
)
def test_each_env_equals_a_single_one_whenever_its_spares_are_made(seed, mode, env):
    envs, single, rng = batch(mode), TimeLimit(JaxEnv(TASK), 5), np.random.default_rng(seed)
    assert_array_equal(envs.reset(seed=seed)[0][env], single.reset(seed=seed + env)[0])
    for _ in range(15):
        actions = rng.uniform(0, 2, (COUNT, 1))
        obs, reward, terminated, truncated, info = envs.step(actions)
        expected = single.step(actions[env])
        ended = expected[2] or expected[3]
        last = info["final_obs"][env] if ended and mode == "SameStep" else obs[env]
        assert_allclose(
            [*last, reward[env], terminated[env], truncated[env]],
            [*expected[0], *expected[1:4]],
            rtol=1e-6,
        )
        if mode == "Disabled":
            obs = envs.reset(options={"reset_mask": terminated | truncated})[0]
        elif mode == "NextStep" and ended:
            obs, reward, *_ = envs.step(actions)
            assert reward[env] == 0
        if ended:
            assert_array_equal(obs[env], single.reset()[0])


@pytest.mark.parametrize(("fresh", "age"), [(True, 1), (False, 6)])
def test_only_stock_autoreset_keeps_the_old_info_and_start(fresh, age):
    envs = batch(fresh_starts=fresh)
    first = envs.reset(seed=0)[0]
    results = [envs.step(np.zeros((COUNT, 1)))[0] for _ in range(6)]
    assert np.array_equal(results[4], first) != fresh and (results[5][:, 1] == age).all()


def starting_badly(share):
    def reset_badly(key):
        state = reset(key)
        position = jnp.where(state.position < share, jnp.nan, state.position)
        return state._replace(position=position, obs=state.obs.at[0].set(position))

    return JaxTask("toy", reset_badly, step, 1, 0.1)


def test_a_start_that_is_not_finite_is_passed_over():
    envs = JaxVectorEnv(starting_badly(0.2), COUNT, autoreset_mode="SameStep", max_episode_steps=1)
    plain, actions = batch(limit=1), np.zeros((COUNT, 1))
    ours, theirs = (
        np.array([one.reset(seed=0)[0], *(one.step(actions)[0] for _ in range(count))])[..., 0].T
        for one, count in ((envs, 5), (plain, 20))
    )
    assert (theirs[:, 0] < 0.2).any()
    assert_array_equal(ours, [row[row >= 0.2][:6] for row in theirs])


def test_starts_that_keep_failing_are_an_error_or_are_flagged():
    with pytest.raises(envcore.SimulatorError, match="diverges as it starts"):
        JaxEnv(starting_badly(1)).reset(seed=0)
    envs = JaxVectorEnv(starting_badly(0.7), 2, autoreset_mode="SameStep", max_episode_steps=1)
    envs.reset(seed=0)
    steps = [envs.step(np.zeros((2, 1))) for _ in range(100)]
    obs, flags = np.array([s[0][:, 0] for s in steps]), np.array([s[4]["diverged"] for s in steps])
    assert ((obs == 0) | (obs >= 0.7)).all() and (obs == 0).any() and flags[obs == 0].all()


def test_a_diverged_env_is_truncated_and_the_rest_go_on():
    envs, actions = batch(), np.zeros((COUNT, 1))
    before = envs.reset(seed=0)[0]
    actions[3] = -1
    obs, reward, terminated, truncated, info = envs.step(actions)
    assert np.flatnonzero(truncated).tolist() == np.flatnonzero(info["diverged"]).tolist() == [3]
    assert not terminated.any() and reward[3] == 0 and np.isfinite(obs).all()
    assert_array_equal(info["final_obs"][3], before[3])
    assert envs.step(0 * actions)[0][2:4, 1].tolist() == [2, 1]


def test_the_cache_is_mended_bounded_and_can_be_turned_off(tmp_path):
    def compiled(megabytes=None):
        code = """
            import jax, warnings, envcore.jax_batch
            warnings.simplefilter("error")
            envcore.jax_batch.prepare_jax()
            print(jax.jit(lambda x: x * 3)(2))
        """
        variables = {"ENVCORE_CACHE": tmp_path, "ENVCORE_JAX_CACHE_MB": megabytes}
        assert processes.printed_by(code, env=variables) == "6\n"
        return {file: file.stat().st_size for file in tmp_path.glob("jax/*-cache")}

    assert compiled(0) == {}
    ((entry, size),) = compiled().items()
    entry.write_bytes(entry.read_bytes()[: size // 2])
    assert compiled()[entry] > 0.9 * size
    old, newer = tmp_path / "jax/old-cache", tmp_path / "jax/newer-cache"
    for age, file in enumerate((old, newer)):
        file.write_bytes(bytes(600_000))
        os.utime(file, (age, age))
    assert set(compiled(1)) == {entry, newer}


WITHOUT_PRIVATE_NAMES = """
import jax, numpy as np, envcore
from envcore.jax_batch import compile_cache, quick_calls

class PublicOnly:
    def __init__(self, inner):
        self.inner = inner
    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.inner, name)
    def compile(self, *options):
        return PublicOnly(self.inner.compile(*options))
    def __call__(self, *arguments):
        return self.inner(*arguments)

if HIDES:
    lower = jax.stages.Traced.lower
    jax.stages.Traced.lower = lambda *given, **named: PublicOnly(lower(*given, **named))
    del jax.interpreters.partial_eval.dce_jaxpr, jax.interpreters.mlir.LoweringParameters
    compile_cache._private_cache_module = lambda: None
    quick_calls._ON_ONE_THREAD = {"xla_no_such_option": True}
envs = envcore.make_vec("playground/CartpoleBalance-v0", 2, impl="mujoco", max_episode_steps=2)
envs.reset(seed=0)
print([envs.step(np.ones((2, 1)))[0].tolist() for _ in range(5)])
print(len(jax.tree.leaves(envs.batch.carry)))
"""


def test_the_numbers_are_the_same_without_jaxs_private_names(tmp_path):
    usual, plain = (
        processes.printed_by(f"HIDES = {hides}{WITHOUT_PRIVATE_NAMES}", env=variables).splitlines()
        for hides, variables in ((False, {}), (True, {"ENVCORE_CACHE": tmp_path}))
    )
    assert plain[0] == usual[0] and int(plain[1]) > int(usual[1])  # it carries every array
    assert list(tmp_path.glob("jax/plain/*-cache"))


@pytest.mark.parametrize("shape", [(), (0,), (7,), (3, 5)])
def test_unrolled_draws_are_jaxs_own_and_have_no_loop(shape):
    def draw(key):
        first, second = jax.random.split(jax.random.fold_in(key, 2**31 + 5))
        return jax.random.bits(first, shape), jax.random.randint(second, shape, 0, 1000), second

    keys = np.random.default_rng(0).integers(2**32, size=(9, 2), dtype=np.uint32)
    traced = jax.jit(jax.vmap(draw)).trace(keys)
    unrolled = lower_with_unrolled_random(traced)
    assert "while" in traced.lower().as_text() and "while" not in unrolled.as_text()
    jax.tree.map(np.testing.assert_array_equal, unrolled.compile()(keys), jax.vmap(draw)(keys))
