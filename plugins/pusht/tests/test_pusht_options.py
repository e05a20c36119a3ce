"""Options, goals, walls, snapshots and bad input."""

import copy
import dataclasses
import functools
import pickle
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pusht_helpers import ENGINES, KEYPOINTS, STATE, chase, chase_actions

import envcore
from envcore_pusht import Snapshot

DATA = Path(__file__).parent / "data"
engines = st.sampled_from(ENGINES)
finite = st.floats(allow_nan=False, allow_infinity=False) | st.floats(-100, 600)


def roll(env, actions):
    return np.array([env.step(action)[0] for action in actions])


@given(
    seed=st.integers(0, 999),
    actions=st.lists(st.tuples(finite, finite), max_size=25),
    engine=engines,
)
def test_finite_actions_give_observations_in_the_space(seed, actions, engine):
    env = envcore.make(STATE, engine=engine, render_mode="rgb_array")
    env.reset(seed=seed)
    for obs in roll(env, actions):
        assert np.isfinite(obs).all() and obs in env.observation_space
    assert env.render().shape == (224, 224, 3)


@given(seed=st.integers(0, 999), force=st.sampled_from([1, 3, 50, 5000]), engine=engines)
def test_solid_walls_hold_the_block(seed, force, engine):
    env = envcore.make(
        STATE, engine=engine, solid_walls=True, obs_type="environment_state_agent_pos"
    )
    (obs, _), rng = env.reset(seed=seed), np.random.default_rng(seed)
    for _ in range(60):
        corner = rng.choice(obs["environment_state"].reshape(-1, 2))
        obs = env.step(obs["agent_pos"] + force * (corner - obs["agent_pos"]))[0]
        assert obs["environment_state"].min() > 6.8 and obs["environment_state"].max() < 504.2


def test_default_walls_leak_and_solid_ones_change_nothing_before_a_touch(engine):
    start = {"reset_to_state": (256, 330, 256, 200, 0)}
    actions = [(256, 330 - 10 * step) for step in range(50)]
    leaky, solid = (
        envcore.make(STATE, engine=engine, solid_walls=s, **start) for s in (False, True)
    )
    leaky.reset(), solid.reset()
    leaked, held = roll(leaky, actions), roll(solid, actions)
    assert_array_equal(leaked[:15], held[:15])
    assert leaked[14, 3] < 150 and leaked[:, 3].min() < 3 and held[:, 3].min() > 6.8


def test_goal_stays_until_changed_and_success_ends_on_request(engine):
    env = envcore.make(STATE, engine=engine, terminate_on_success=True)
    env.reset(options={"goal_pose": (200, 210, 1), "local_state": (0, -60, 0, 0, 0)})
    _, reward, terminated, _, info = env.step(None)
    assert (reward, terminated, info["coverage"]) == (1.0, True, pytest.approx(1))
    assert env.reset(seed=1)[1]["goal_pose"].tolist() == [200, 210, 1]
    env.unwrapped.set_task_goal(env.step(None)[4]["block_pose"])
    assert env.step(None)[4]["is_success"]


def test_a_batch_takes_one_start_per_env(engine):
    starts = np.array([[50, 60, 300, 300, 1], [70, 80, 250, 200, 2.0]])
    envs = envcore.make_vec(STATE, 2, engine=engine)
    assert_allclose(envs.reset(options={"reset_to_state": starts})[0], starts)


@pytest.mark.parametrize("how", ["snapshot", "file", "deepcopy", "pickle"])
def test_restored_env_continues_bit_for_bit(engine, how, tmp_path):
    options = {"engine": engine, "keypoint_visible_rate": 0.5}
    env, other, actions = (
        envcore.make(KEYPOINTS, **options),
        envcore.make(KEYPOINTS, **options),
        chase_actions(3, 120),
    )
    env.reset(seed=3), other.reset(seed=99)
    roll(env, actions[:60])
    env.unwrapped.get_state().save(tmp_path / "state.npz")
    if how == "snapshot":
        other.unwrapped.set_state(env.unwrapped.get_state())
    elif how == "file":
        other.unwrapped.set_state(Snapshot.load(tmp_path / "state.npz"))
    else:
        other = copy.deepcopy(env) if how == "deepcopy" else pickle.loads(pickle.dumps(env))
    assert_array_equal(roll(other, actions[60:]), roll(env, actions[60:]))
    assert_array_equal(other.reset()[0], env.reset()[0])


def test_one_envs_state_goes_to_a_whole_batch_with_its_step_count(engine):
    env, envs = (
        envcore.make(STATE, engine=engine),
        envcore.make_vec(STATE, 3, engine=engine, max_episode_steps=21),
    )
    env.reset(seed=3)
    roll(env, chase_actions(3, 20))
    envs.set_state(env.unwrapped.get_state())
    obs, _, _, truncated, _ = envs.step(np.full((3, 2), 250.0))
    assert_array_equal(obs, [env.step([250, 250])[0]] * 3)
    assert truncated.all()


@pytest.mark.parametrize("version", [1, 2])
def test_stored_snapshots_of_each_version_continue(engine, version, tmp_path):
    env, fresh = envcore.make(STATE, engine=engine), envcore.make(STATE, engine=engine)
    actions = chase_actions(3, 12)
    env.reset(), fresh.reset(seed=3)
    Snapshot.load(DATA / f"snapshot_v{version}_{engine}.npz")[0].save(tmp_path / "again.npz")
    env.unwrapped.set_state(Snapshot.load(tmp_path / "again.npz"))
    assert_allclose(roll(env, actions[8:]), roll(fresh, actions)[8:], rtol=0, atol=1e-9)


def test_unfit_snapshots_are_refused():
    env = envcore.make(STATE).unwrapped
    env.reset(seed=0)
    good = env.get_state()
    damaged = {**good.arrays, "body.order": good.arrays["body.order"] + 50}
    for snapshot, message in [
        ("state", "get_state"),
        (dataclasses.replace(good, version=3), "Upgrade"),
        (dataclasses.replace(good, arrays=damaged), "damaged"),
        (dataclasses.replace(good, settings={**good.settings, "damping": 0.5}), "damping"),
        (good[[0, 0]], "2 envs"),
    ]:
        with pytest.raises(envcore.DataError, match=message):
            env.set_state(snapshot)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_a_snapshot_that_is_not_finite_is_refused_whole(engine, value):
    env = envcore.make(STATE, engine=engine).unwrapped
    env.reset(seed=0), env.step([9, 9])
    good = env.get_state()
    floats = [name for name, array in good.arrays.items() if array.dtype.kind == "f"]
    assert {"scene.block_x", "scene.coverage"} < set(floats)
    for name in (name for name in floats if name != "scene.target" or not np.isnan(value)):
        arrays = {**good.arrays, name: np.full_like(good.arrays[name], value)}
        with pytest.raises(envcore.DataError, match=name):
            env.set_state(dataclasses.replace(good, arrays=arrays))
    assert_array_equal(env.get_state().arrays["scene.block_x"], good.arrays["scene.block_x"])


def test_custom_keypoints_and_the_view(engine):
    options = {"local_keypoint_map": {"block": [(0, 0)]}, "color_map": {"block": (1, 2, 3)}}
    start = {"reset_to_state": (40, 40, 256, 128, 0)}
    assert envcore.make(KEYPOINTS, engine=engine, **options).reset(options=start)[0].tolist() == [
        256,
        128,
        40,
        40,
        1,
        1,
        1,
        1,
    ]
    for mode in ("vector_entry_point", "sync"):
        envs = envcore.make_vec(STATE, 2, engine=engine, vectorization_mode=mode, **options)
        envs.reset(options=start)
        assert [f[56, 112].tolist() for f in envcore.render(envs, "pusht/keypoints")] == [
            [1, 2, 3]
        ] * 2
    with pytest.raises(envcore.OptionError, match="needs a Push-T"):
        envcore.render(envcore.make("CartPole-v1"), "pusht/keypoints")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"obs_typ": "state"}, "Did you mean 'obs_type'"),
        ({"obs_type": "pixel"}, "Did you mean 'pixels'"),
        ({"engine": "box2d"}, "compiled"),
        ({"obs_size": 0}, "obs_size"),
        ({"damping": -1}, "damping"),
        ({"legacy": "no"}, "legacy"),
        ({"goal_pose": (1, 2)}, "goal_pose"),
        ({"reset_to_state": [np.nan] * 5}, "finite"),
        ({"keypoint_visible_rate": 2}, "keypoint_visible_rate"),
        ({"local_keypoint_map": {"blok": []}}, "Did you mean 'block'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(envcore.OptionError, match=message):
        envcore.make(STATE, **options)


def test_bad_calls_leave_a_batch_as_it_was(engine):
    envs, untouched = (envcore.make_vec(STATE, 3, engine=engine) for _ in range(2))
    with pytest.raises(envcore.ResetNeededError):
        envs.step(np.zeros((3, 2)))
    obs = envs.reset(seed=0)[0]
    untouched.reset(seed=0)
    for call, message in [
        (lambda: envs.step([[1, 1], [1, 1], [1, np.nan]]), "env 2"),
        (lambda: envs.step(np.zeros((2, 2))), r"\(3, 2\)"),
        (lambda: envs.step(None), "numbers"),
        (lambda: envs.reset(seed=-1), "seed"),
        (lambda: envs.reset(seed=[1, 2]), "2 seeds"),
        (
            lambda: envs.reset(seed=5, options={"goal_pose": (1, 1, 1), "local_state": (1,)}),
            "local_state",
        ),
        (lambda: envs.reset(options={"reset_mask": [1, 0, 0]}), "reset_mask"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    actions = chase(obs, np.random.default_rng(0))
    assert_array_equal(envs.step(actions)[0], untouched.step(actions)[0])
    assert_array_equal(envs.reset()[1]["coverage"], untouched.reset()[1]["coverage"])


def test_impossible_batch_sizes():
    with pytest.raises(envcore.OptionError, match="num_envs"):
        envcore.make_vec(STATE, 0)
    with pytest.raises(envcore.BatchTooLargeError, match="Use fewer"):
        envcore.make_vec(STATE, 10**11)
    envs = envcore.make_vec(STATE, 4096, render_mode="rgb_array", render_size=8192)
    envs.reset()
    with pytest.raises(envcore.BatchTooLargeError, match=r"768\.0 GiB"):
        envs.render()


@pytest.mark.parametrize("env_id", [STATE, "pusht/GymPushT-v0"])
def test_assigned_attributes_equal_the_options_and_a_goal_lasts_one_episode(env_id, engine):
    values = {"k_p": 60, "k_v": 12, "success_threshold": 0.2, "goal_pose": (240, 250, 1)}
    assigned, made = (
        envcore.make(env_id, engine=engine),
        envcore.make(env_id, engine=engine, **values),
    )
    assigned.reset(seed=3), made.reset(seed=3)
    for name, value in values.items():
        setattr(assigned.unwrapped, name, value)
    for action in chase_actions(3, 20):
        assert data_equivalence(assigned.step(action), made.step(action), exact=True)
    assert assigned.reset()[1]["goal_pose"].tolist() == [256, 256, np.pi / 4]
    assert (assigned.unwrapped.k_p, made.reset()[1]["goal_pose"].tolist()) == (60, [240, 250, 1])
    with pytest.raises(ValueError, match="read-only"):
        assigned.unwrapped.goal_pose[0] = 9
    with pytest.raises(envcore.OptionError, match="k_v must be from 0 to 100"):
        assigned.unwrapped.k_v = 1000


def test_a_run_of_format_1_from_pixels_goes_on_only_with_its_own_pictures(tmp_path):
    def scored(**options):
        options = {"max_episode_steps": 2, "engine": "pymunk", **options}
        return envcore.evaluate("pusht/PushTImage-v0", episodes=2, options=options, out=folder)

    folder = shutil.copytree(Path(__file__).parent / "data/run_v1", tmp_path / "run")
    with pytest.raises(envcore.DataError, match=r"add --option pygame_version=2\.6"):
        scored()
    assert scored(pygame_version=2.6).reused == 1


@pytest.mark.parametrize("name", ["damping", "legacy"])
def test_an_option_cannot_be_assigned_in_vain(name):
    env = envcore.make("pusht/PushT-v0")
    for assign in (env.set_wrapper_attr, functools.partial(setattr, env.unwrapped)):
        with pytest.raises(envcore.OptionError, match=f"{name} cannot be assigned"):
            assign(name, 1)
    with pytest.raises(envcore.OptionError, match="Did you mean 'success_threshold'"):
        envcore.make_vec("pusht/PushT-v0", 2).set_attr("succes_threshold", 0.5)


@pytest.mark.parametrize(("taken", "restored"), [(250, 0), (0, 290)])
def test_a_restored_state_has_the_steps_that_it_had_left(taken, restored):
    source, env = (gymnasium.make("pusht/PushT-v0") for _ in range(2))
    for one, steps in ((source, restored), (env, taken)):
        one.reset(seed=0)
        for _ in range(steps):
            one.step([200, 200])
    env.unwrapped.set_state(source.unwrapped.get_state())
    assert [env.step([200, 200])[3] for _ in range(300 - restored)].index(True) == 299 - restored
