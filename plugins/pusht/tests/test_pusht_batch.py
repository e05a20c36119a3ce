"""The batch against Gymnasium's own batch of single envs, and under threads and forks."""

from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from processes import printed_by
from pusht_helpers import STATE, chase

import envcore
from envcore_pusht.task.options import OBS_TYPES


def assert_same_info(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key in (key for key in theirs if key[0] != "_"):
        mask = theirs[f"_{key}"]
        assert_array_equal(ours[f"_{key}"], mask)
        if key == "final_info":
            assert_same_info(ours[key], theirs[key])
        else:
            for mine, expected in zip(ours[key][mask], theirs[key][mask], strict=True):
                assert data_equivalence(mine, expected, exact=True), key


@pytest.mark.parametrize("mode", AutoresetMode)
@settings(max_examples=10)
@given(
    seed=st.integers(0, 2**33),
    obs_type=st.sampled_from(OBS_TYPES),
    env_id=st.sampled_from([STATE, "pusht/GymPushT-v0"]),
    engine=st.sampled_from(["compiled", "pymunk"]),
)
def test_batch_equals_single_envs(mode, seed, obs_type, env_id, engine):
    options = {
        "obs_type": obs_type,
        "engine": engine,
        "max_episode_steps": 4,
        "keypoint_visible_rate": 0.6,
    }
    ours = envcore.make_vec(env_id, 3, autoreset_mode=mode, **options)
    theirs = envcore.make_vec(env_id, 3, autoreset_mode=mode, vectorization_mode="sync", **options)
    rng = np.random.default_rng(seed)

    def check(call):
        (*mine, info), (*expected, expected_info) = call(ours), call(theirs)
        assert data_equivalence(mine, expected, exact=True)
        assert_same_info(info, expected_info)
        return mine

    check(lambda envs: envs.reset(seed=seed))
    for step in range(11):
        actions = rng.uniform(0, 512, (3, 2)).astype(ours.action_space.dtype)
        _, _, terminated, truncated = check(lambda envs, actions=actions: envs.step(actions))
        mask = (terminated | truncated) & (mode is AutoresetMode.DISABLED)
        mask[1] |= step == 1
        if mask.any():
            check(lambda envs, mask=mask: envs.reset(options={"reset_mask": mask}))


def final_states(num_envs, **options):
    envs, rng = (
        envcore.make_vec(STATE, num_envs, max_episode_steps=15, **options),
        np.random.default_rng(0),
    )
    obs = envs.reset(seed=0)[0]
    for _ in range(25):
        obs = envs.step(chase(obs, rng))[0]
    return obs, envs.draw(48, count=40)


@pytest.mark.parametrize("threads", [2, 3, 7])
def test_threads_change_nothing(threads):
    assert data_equivalence(
        final_states(8200, num_threads=threads), final_states(8200, num_threads=1), exact=True
    )


def test_batches_run_side_by_side_in_python_threads():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(final_states, [600] * 4, timeout=120))
    assert data_equivalence(results, [final_states(600)] * 4, exact=True)


@pytest.mark.slow
def test_threads_work_after_a_fork():
    code = """
import multiprocessing, sys, envcore
def total():
    envs = envcore.make_vec("pusht/PushT-v0", 2000, num_threads=2)
    return envs.step(envs.reset(seed=0)[0][:, 2:4])[0].sum()
expected = total()
fork = multiprocessing.get_context("fork")
child = fork.Process(target=lambda: sys.exit(int(total() != expected)), daemon=True)
child.start()
child.join(60)
print(child.exitcode)
"""
    assert printed_by(code).strip() == "0"


@pytest.mark.slow
def test_compiled_engine_loads_no_pymunk_pygame_or_opencv():
    code = """
import gymnasium, sys
env = gymnasium.make("envcore:pusht/PushTImage-v0", render_mode="rgb_array")
env.reset(seed=0), env.step([9, 9]), env.render()
print({"pymunk", "pygame", "cv2", "shapely", "zarr"} & set(sys.modules))
"""
    assert printed_by(code).strip() == "set()"


@pytest.mark.slow
def test_kernels_compile_where_no_cache_can_be_written():
    code = """
import numba.core.caching as caching, numpy as np
def refuse(self): raise PermissionError("read-only")
caching._CacheLocator.ensure_cache_path = refuse
from envcore_pusht.engines import scene
scenes = np.zeros(1, scene.SCENE)
scene.count_steps(scenes, np.arange(1))
print(scenes["steps"][0])
"""
    assert printed_by(code).strip() == "1"


def test_episode_statistics_on_top():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(
        envcore.make_vec(STATE, 2, max_episode_steps=5)
    )
    envs.reset(seed=0)
    infos = [envs.step(np.zeros((2, 2)))[4] for _ in range(11)]
    assert [info["episode"]["l"].tolist() for info in infos if "episode" in info] == [[5, 5]] * 2


def test_state_per_env_is_under_two_kilobytes():
    snapshot = envcore.make_vec(STATE, 8)
    snapshot.reset()
    assert sum(array.nbytes for array in snapshot.get_state().arrays.values()) / 8 < 2000


@pytest.mark.slow
def test_a_damaged_cache_is_mended_and_a_full_one_is_done_without(tmp_path):
    code = """
import numpy as np, resource
{}
from envcore_pusht.engines import scene
scenes = np.zeros(1, scene.SCENE)
scene.count_steps(scenes, np.arange(1))
print(scenes["steps"][0], sum(scene.count_steps.stats.cache_hits.values()))
"""

    def steps_and_hits(first=""):
        return printed_by(code.format(first), env={"NUMBA_CACHE_DIR": tmp_path}).split()

    assert steps_and_hits("resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))") == ["1", "0"]
    steps_and_hits()
    for ending, kept in (("nbi", 0), ("nbc", 500)):
        (file,) = tmp_path.rglob(f"*count_steps*.{ending}")
        file.write_bytes(file.read_bytes()[:kept])
        assert (steps_and_hits(), steps_and_hits()) == (["1", "0"], ["1", "1"])
