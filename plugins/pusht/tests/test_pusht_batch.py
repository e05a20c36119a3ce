"""The batch against Gymnasium's own batch of single envs, and under threads and forks."""

import copy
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
from pusht_helpers import ENGINES, STATE, chase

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
    engine=st.sampled_from(ENGINES),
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


@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**31),
    count=st.integers(12, 45),
    options=st.fixed_dictionaries(
        {},
        optional={
            "vary": st.just(["block_shape", "block_scale", "agent_radius", "goal_pose"]),
            "solid_walls": st.just(True),
            "damping": st.floats(0, 1),
        },
    ),
)
def test_envs_side_by_side_in_lanes_equal_envs_one_at_a_time(seed, count, options):
    ours = envcore.make_vec(STATE, count, **options)
    singles, rng = (
        [envcore.make(STATE, **options) for _ in range(count)],
        np.random.default_rng(seed),
    )
    obs, contacts = ours.reset(seed=seed)[0], 0
    for index, env in enumerate(singles):
        env.reset(seed=seed + index)
    for _ in range(60):
        roams = rng.random((count, 1)) < 0.4
        actions = np.where(roams, rng.uniform(0, 512, (count, 2)), chase(obs, rng))
        obs, *_, info = ours.step(actions)
        assert_array_equal(
            obs, [env.step(one)[0] for env, one in zip(singles, actions, strict=True)]
        )
        contacts += info["n_contacts"].sum()
    assert contacts > count
    for index, env in enumerate(singles):
        for name, expected in env.unwrapped.get_state().arrays.items():
            assert_array_equal(ours.get_state().arrays[name][index], expected[0], name)


@pytest.mark.parametrize("env_id", [STATE, "pusht/GymPushT-v0"])
@settings(max_examples=10)
@given(seeds=st.lists(st.integers(0, 2**32 - 1), min_size=40, max_size=40), huge=st.booleans())
def test_many_seeds_at_once_give_what_numpy_makes_of_each(env_id, seeds, huge):
    seeds = [0, 2**32 - 1, 2**40 if huge else 1, *seeds]
    envs, env = envcore.make_vec(env_id, len(seeds)), envcore.make(env_id)
    together = np.stack([envs.reset(seed=seeds)[0], envs.reset()[0]], axis=1)
    assert_array_equal(together, [(env.reset(seed=seed)[0], env.reset()[0]) for seed in seeds])


@pytest.mark.parametrize("keep", [lambda obs: obs, lambda obs: obs[3, 5:], memoryview])
def test_later_steps_leave_pictures_that_are_kept_alone(keep):
    envs, rng = envcore.make_vec(STATE, 64, obs_type="pixels"), np.random.default_rng(0)
    kept = keep(envs.reset(seed=0)[0])
    expected = np.array(kept)
    for _ in range(4):
        assert not np.array_equal(keep(envs.step(rng.uniform(0, 512, (64, 2)))[0]), expected)
    assert_array_equal(kept, expected)


def test_later_steps_leave_a_single_envs_results_alone():
    env, rng = envcore.make(STATE), np.random.default_rng(0)
    env.reset(seed=0)
    kept = [(one := env.step(rng.uniform(0, 512, 2)), copy.deepcopy(one)) for _ in range(150)]
    assert all(data_equivalence(*pair, exact=True) for pair in kept)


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
@pytest.mark.posix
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
