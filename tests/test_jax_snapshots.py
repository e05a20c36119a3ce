"""`get_state`, `set_state` and `rollout` on the JAX batch; copies and pickles."""

import copy
import pickle
from pathlib import Path

import numpy as np
import processes
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

import envcore
from envcore.jax_batch import Snapshot

pytestmark = pytest.mark.slow

CARTPOLE, GO1 = "playground/CartpoleBalance-v0", "playground/Go1JoystickFlatTerrain-v0"
ON_C = {"impl": "mujoco"}


def draw(*shape):
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)


def played(env, actions):
    return [env.step(action)[:4] for action in actions]


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("brax/InvertedPendulum-v0", {}),
        (
            CARTPOLE,
            {**ON_C, "obs_type": "pixels_state", "obs_size": 16, "autoreset_mode": "SameStep"},
        ),
        (GO1, {**ON_C, "use_domain_randomization": True}),
    ],
)
def test_a_batch_continues_exactly_across_autoresets(env_id, options, tmp_path):
    envs, other = (envcore.make_vec(env_id, 3, max_episode_steps=4, **options) for _ in range(2))
    actions = draw(15, *envs.action_space.shape)
    envs.reset(seed=0, options={"command": [0.1, 0.2, 0.3]} if env_id == GO1 else None)
    played(envs, actions[:4])
    envs.get_state().save(tmp_path / "state.npz")
    twins = [copy.deepcopy(envs), pickle.loads(pickle.dumps(envs)), other]
    other.set_state(Snapshot.load(tmp_path / "state.npz"))
    expected = played(envs, actions[4:])
    assert sum((terminated | truncated).sum() for *_, terminated, truncated in expected) >= 6
    for twin in twins:
        assert_equal(played(twin, actions[4:]), expected)


def test_a_pickled_env_and_a_saved_state_continue_in_another_process(tmp_path):
    env = envcore.make(CARTPOLE, **ON_C, max_episode_steps=3, fresh_starts=False)
    start = env.reset(seed=4)[0]
    env.step([1])
    (tmp_path / "env.pickle").write_bytes(pickle.dumps(env))
    env.unwrapped.get_state().save(tmp_path / "state.npz")
    code = f"""
    import pickle, envcore
    from envcore.jax_batch import Snapshot
    env = pickle.load(open("env.pickle", "rb"))
    other = envcore.make("{CARTPOLE}", impl="mujoco", fresh_starts=False).unwrapped
    other.set_state(Snapshot.load("state.npz"))
    print([[one.step([1])[0].tolist(), one.reset()[0].tolist()] for one in (env, other)])"""
    expected = [[env.step([1])[0].tolist(), start.tolist()]] * 2
    assert processes.printed_by(code, cwd=tmp_path) == f"{expected}\n"


def test_one_state_goes_on_a_batch_and_rollout_equals_stepping_and_changes_nothing():
    env = envcore.make(GO1, **ON_C).unwrapped
    envs, actions = envcore.make_vec(GO1, 3, **ON_C, array_type="torch"), draw(4, 3, 12)
    env.reset(seed=0)
    envs.set_state(before := env.get_state())
    from_single, from_batch = env.rollout(actions), envs.rollout(actions)
    assert_equal(env.get_state().arrays, before.arrays)
    for step, action in enumerate(actions):
        obs, reward, terminated, _, info = envs.step(action)
        for ahead_obs, rewards, values in (from_single, from_batch):
            assert_allclose(ahead_obs["state"][step], obs["state"], atol=1e-4)
            assert_allclose(rewards[step], reward, atol=1e-5)
            assert_array_equal(values["terminated"][step], terminated)
            for key in ("command", "linear_velocity_error", "swing_peak", "diverged"):
                assert_allclose(values[key][step], info[key], atol=1e-4)
    assert len(envs.call("get_state")[2]) == 1


def test_a_rollout_draws_pictures():
    env = envcore.make(CARTPOLE, **ON_C, obs_type="pixels", obs_size=16).unwrapped
    env.reset(seed=0)
    pictures = env.rollout(np.tile([[1.0], [-1.0]], (40, 1, 1)))[0]
    assert_array_equal(pictures[:, 1], [env.step([-1])[0] for _ in range(40)])
    assert (pictures[-1, 0] != pictures[-1, 1]).any()


def test_what_does_not_fit_is_refused_by_name_and_changes_nothing():
    def state_of(env_id=CARTPOLE, size=1, **options):
        envs = envcore.make_vec(env_id, size, **{**ON_C, **options})
        envs.reset(seed=1)
        return envs.get_state()

    envs = envcore.make_vec(CARTPOLE, 3, **ON_C)
    with pytest.raises(envcore.ResetNeededError):
        envs.get_state()
    envs.reset(seed=0)
    before = envs.get_state()
    cut = {name: array for name, array in before.arrays.items() if name != "state.data.qvel"}
    pusht = envcore.make("pusht/PushT-v0").unwrapped
    pusht.reset(seed=0)
    for snapshot, message in [
        (state_of("playground/CartpoleSwingup-v0"), "task is 'CartpoleSwingup'"),
        (state_of(impl="jax"), "engine is 'jax'"),
        (state_of(model={"body_mass.cart": 3}), "another body_mass"),
        (before[:2], "holds 2 envs"),
        (Snapshot(before.settings, cut), "state.data.qvel"),
        (
            Snapshot(before.settings, {**before.arrays, "params.qpos0": np.ones(3)}),
            "randomises qpos0",
        ),
        (Snapshot(before.settings, before.arrays, 2), "format version 2"),
        (pusht.get_state(), "get_state"),
    ]:
        with pytest.raises(envcore.DataError, match=message):
            envs.set_state(snapshot)
    for actions in (
        np.ones((2, 1)),
        np.ones((2, 2, 1)),
        np.full((2, 3, 1), np.nan),
        np.ones((0, 3, 1)),
    ):
        with pytest.raises(envcore.ActionError):
            envs.rollout(actions)
    with pytest.raises(envcore.BatchTooLargeError, match="fewer steps"):
        envs.rollout(np.broadcast_to(0.0, (10**12, 3, 1)))
    assert_equal(envs.get_state().arrays, before.arrays)


def test_a_file_of_format_1_continues():
    env = envcore.make(CARTPOLE, **ON_C).unwrapped
    env.reset(seed=5)
    played(env, draw(10, 1))
    expected = env.step([1])[0]
    env.set_state(Snapshot.load(Path(__file__).parent / "data/jax_snapshot_v1.npz"))
    assert_allclose(env.step([1])[0], expected, atol=1e-6)
