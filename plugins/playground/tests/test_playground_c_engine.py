"""`impl="mujoco"`, against MuJoCo itself and against MJX."""

import copy
import signal
from pathlib import Path

import gymnasium
import jax
import mujoco
import numpy as np
import pytest
from mujoco import mjx
from mujoco_playground import registry
from mujoco_playground._src import mjx_env
from numpy.testing import assert_allclose, assert_array_equal

import envcore
from envcore.toolkit.trees import leaves
from envcore_playground import upstream
from envcore_playground.building import build
from envcore_playground.c_engine.constants import with_constants
from envcore_playground.c_engine.host import Host
from envcore_playground.definitions import define
from envcore_playground.settings import TaskOptions

pytestmark = pytest.mark.slow

KEY, CARTPOLE = jax.random.PRNGKey(3), "playground/CartpoleBalance-v0"


def load(name, num_envs=None, **options):
    return upstream.load(name, TaskOptions(**options), jax.devices("cpu")[0], num_envs)


def actions(*shape):
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)


def test_a_step_is_mj_step_and_derived_fields_are_as_it_leaves_them():
    env, task, _ = load("Go1JoystickFlatTerrain", impl="mujoco")
    state, step = jax.jit(task.reset)(KEY), jax.jit(task.step)
    contacts = 0
    for action in actions(20, task.action_size):
        data = mujoco.MjData(env.mj_model)
        for name in ("qpos", "qvel", "qacc_warmstart"):
            getattr(data, name)[:] = getattr(state.data, name)
        state = step(state, action)
        data.ctrl = state.data.ctrl
        mujoco.mj_step(env.mj_model, data, env.n_substeps)
        contacts += data.ncon
        for name in ("qpos", "qvel", "sensordata", "site_xpos", "site_xmat", "actuator_force"):
            expected = getattr(data, name).astype(np.float32).ravel()
            assert_array_equal(getattr(state.data, name).ravel(), expected)
    assert contacts and not hasattr(state.data, "geom_xmat")  # which this task never reads


@pytest.mark.parametrize(
    "name",
    [
        "CartpoleBalance",
        *(pytest.param(name, marks=pytest.mark.long) for name in ("PendulumSwingup", "PointMass")),
    ],
)
def test_agrees_with_mjx_and_leaves_upstream_as_it_was(name):
    before = mjx.forward, mjx_env.step, mjx_env.make_data
    ours = envcore.make(f"playground/{name}-v0", impl="mujoco")
    obs = ours.reset(seed=3)[0]
    assert before == (mjx.forward, mjx_env.step, mjx_env.make_data)
    theirs = registry.load(name, config_overrides={"impl": "jax"})
    state, step = jax.jit(theirs.reset)(KEY), jax.jit(theirs.step)
    assert_allclose(obs, state.obs, atol=1e-6)
    for action in actions(5, theirs.action_size):
        (obs, reward, *_), state = ours.step(action), step(state, action)
        assert_allclose([*obs, reward], [*state.obs, state.reward], rtol=0, atol=1e-4)


@pytest.mark.long
def test_a_randomised_hand_accelerates_as_in_mjx():
    env, task, _ = load("LeapCubeReorient", impl="mujoco", use_domain_randomization=True)
    plain, mjx_task, _ = load("LeapCubeReorient", impl="jax", use_domain_randomization=True)
    fields = jax.tree.map(lambda values: values[0], task.randomize(KEY[None]))
    assert_array_equal(mjx_task.randomize(KEY[None])["body_mass"][0], fields["body_mass"])
    qpos = env.mj_model.keyframe("home").qpos.astype(np.float32)
    qpos[-5] += 0.2  # the cube, clear of the hand
    qvel = actions(env.mj_model.nv) * np.r_[np.zeros(16), np.ones(6)].astype(np.float32)
    fields = with_constants(env.mj_model, fields)
    host = Host(env.mj_model, ["qpos", "qvel"], ["qacc"], sorted(fields), 1)
    row = np.concatenate([qpos, qvel, *(np.ravel(fields[name]) for name in sorted(fields))])
    host.run(0, row[None], out := np.empty((1, len(qpos) + 2 * len(qvel)), np.float32))
    data = mjx_env.make_data(plain.mj_model, qpos=qpos, qvel=qvel, impl="jax")
    expected = jax.jit(mjx.forward)(plain.mjx_model.replace(**fields), data).qacc
    assert_allclose(out[0, -len(qvel) :], expected, rtol=1e-3, atol=1e-3)
    assert expected[-4] == pytest.approx(-9.81, abs=0.02)


def test_results_do_not_depend_on_the_thread_count():
    def run(num_threads):
        options = {"num_threads": num_threads, "use_domain_randomization": True}
        envs = envcore.make_vec("playground/LeapCubeRotateZAxis-v0", 9, impl="mujoco", **options)
        envs.reset(seed=0)
        return leaves(tuple(envs.step(action)[:4] for action in actions(20, 9, 16)))

    np.testing.assert_equal(run(1), run(3))


def test_loading_a_model_that_warns_leaves_no_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build(define("CheetahRun").recipe, {"impl": "jax"}, None)
    assert not any(tmp_path.iterdir()) and mujoco.MjLogConfig.get().logto_file
    registry.load("CheetahRun", config_overrides={"impl": "jax"})
    assert "WARNING" in (tmp_path / "MUJOCO_LOG.TXT").read_text()  # so this model does warn


def test_no_step_is_left_running_and_ctrl_c_stays_what_it_is(monkeypatch):
    """A step that outlives the interpreter aborts the process."""
    envs = envcore.make_vec(CARTPOLE, 3, impl="mujoco")
    envs.reset(seed=0)
    pending = jax.jit(lambda big: (big @ big @ big)[:3, :1])(np.eye(1500, dtype=np.float32))
    assert envs.batch.step(pending).reward.is_ready()
    monkeypatch.setattr(Host, "run", lambda *_: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        envs.step(actions(3, 1))
    monkeypatch.undo()
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step(actions(3, 1))
    envs.reset(seed=0)
    assert np.isfinite(envs.step(actions(3, 1))[0]).all()


def test_a_diverged_env_is_flagged_alone_and_logs_nothing(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(speed):
        envs = envcore.make_vec(CARTPOLE, 3, impl="mujoco")
        envs.reset(seed=0)
        worlds = envs.batch.carry.worlds
        for index, values in worlds.physics.items():  # among them the position and the velocity
            worlds.physics[index] = values.at[1].add(speed)
        return [envs.step(action) for action in actions(3, 3, 1)]

    calm, wild = run(0), run(1e12)
    assert wild[0][4]["diverged"].tolist() == wild[0][3].tolist() == [False, True, False]
    assert not wild[2][4]["diverged"].any()
    for ours, expected in zip(wild, calm, strict=True):
        assert_array_equal(ours[0][::2], expected[0][::2])
        assert np.isfinite(ours[0]).all()
    unstable = {"sim_dt": 1000.0, "ctrl_dt": 20_000.0}
    env = envcore.make(CARTPOLE, impl="mujoco", config_overrides=unstable)
    env.reset(seed=0)
    assert env.step([1])[4]["diverged"]
    assert not Path("MUJOCO_LOG.TXT").exists() and "WARNING" not in "".join(capfd.readouterr())


@pytest.mark.parametrize("length", [500, 2000])
@pytest.mark.parametrize("explicit", [None, 1000])
@pytest.mark.parametrize("kind", ["single", "native", "sync"])
def test_an_explicit_limit_wins_and_otherwise_the_configs_holds(length, explicit, kind):
    options = {"config_overrides": {"episode_length": length}, "max_episode_steps": explicit}
    if kind == "single":
        env = envcore.make(CARTPOLE, impl="mujoco", **options)
        assert env.spec.max_episode_steps == (explicit or length)
    else:
        mode = "sync" if kind == "sync" else None
        env = envcore.make_vec(CARTPOLE, 1, impl="mujoco", vectorization_mode=mode, **options)
    env.reset(seed=0)
    ends = (step for step in range(1, 3000) if env.step(np.zeros(env.action_space.shape))[3])
    assert next(ends) == (explicit or length)


def test_loading_keeps_a_find_body_that_was_there(monkeypatch):
    monkeypatch.setattr(mujoco.MjSpec, "find_body", own := copy.copy, raising=False)
    build(define("ReacherEasy").recipe, {"impl": "jax"}, None)
    assert mujoco.MjSpec.find_body is own


@pytest.mark.parametrize(
    ("name", "overrides", "expected"),
    [
        ("Go1JoystickFlatTerrain", {}, 4 * 20_000),
        ("Go1JoystickRoughTerrain", {}, 8 * 20_000),
        ("AlohaSinglePegInsertion", {}, 24 * 20_000),
        ("CheetahRun", {}, 976_563),
        ("CheetahRun", {"naconmax": 100_000}, 100_000),
    ],
)
def test_warps_room_for_contacts_follows_the_batch(name, overrides, expected):
    loaded = load(name, 20_000, impl="warp", config_overrides=overrides)
    assert loaded.env._config.naconmax == expected


def test_options_that_cannot_apply_are_refused():
    for options in ({"num_threads": 2}, {"impl": "mujoco", "num_threads": 0}):
        with pytest.raises(envcore.OptionError, match="num_threads"):
            envcore.make(CARTPOLE, **options)


def test_a_cheetah_that_cannot_settle_is_an_error():
    overrides = {"sim_dt": 0.25, "ctrl_dt": 0.5}
    env = envcore.make("playground/CheetahRun-v0", impl="mujoco", config_overrides=overrides)
    with pytest.raises(envcore.SimulatorError, match="diverges as it starts"):
        env.reset(seed=0)


def test_a_step_that_restarts_no_env_runs_none_of_the_resets_physics(monkeypatch):
    # This reset reads no key, so XLA is free to lift it out of the loop that draws starts.
    envs = envcore.make_vec("playground/HumanoidRun-v0", 2, impl="mujoco")
    envs.reset(seed=0)
    run, calls = Host.run, []

    def counted(host, substeps, rows, out):
        calls.append(substeps)
        run(host, substeps, rows, out)

    monkeypatch.setattr(Host, "run", counted)
    for action in actions(3, *envs.action_space.shape):
        envs.step(action)
    assert calls == [5, 5, 5]
