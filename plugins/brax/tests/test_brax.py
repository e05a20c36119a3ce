"""Batches of one task and size share their compiled code, so tests keep to a few sizes."""

import os

import brax.envs
import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from processes import NO_DISPLAY, printed_by

import envcore
from envcore_brax import BraxConfig, BraxTask

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:Brax System")]

PENDULUM = "brax/InvertedPendulum-v0"
KEY = jax.random.PRNGKey(3)
CLOSE = {"rtol": 1e-4, "atol": 1e-4}  # float32, compiled with other neighbours


def starts_of(envs, steps=80):
    starts = [[row] for row in envs.reset(seed=3)[0]]
    for _ in range(steps):
        obs, _, terminated, _, _ = envs.step(np.ones((2, 1)))
        for env in np.flatnonzero(terminated):
            starts[env].append(obs[env])
    return np.array([own[:5] for own in starts])


def test_each_episode_starts_anew_and_a_seed_repeats_the_run():
    envs = envcore.make_vec(PENDULUM, 2, autoreset_mode="SameStep")
    starts = starts_of(envs)
    assert len(np.unique(starts.reshape(10, -1), axis=0)) == 10
    assert_array_equal(starts_of(envs), starts)
    single = envcore.make(PENDULUM)
    assert_allclose(
        [single.reset(seed=4)[0], *(single.reset()[0] for _ in range(4))], starts[1], **CLOSE
    )


def test_stock_starts_repeat_upstreams_autoreset():
    theirs = brax.envs.training.wrap(
        brax.envs.get_environment("inverted_pendulum"), episode_length=6
    )
    ours = envcore.make_vec(
        PENDULUM, 2, autoreset_mode="SameStep", fresh_starts=False, max_episode_steps=6
    )
    state, step = (
        jax.jit(theirs.reset)(jax.vmap(jax.random.PRNGKey)(jnp.array([3, 4]))),
        jax.jit(theirs.step),
    )
    ours.reset(seed=3)
    actions, endings = np.array([[1], [0]], np.float32), set()
    for _ in range(20):
        obs, _, terminated, truncated, _ = ours.step(actions)
        state = step(state, actions)
        assert_allclose(obs, state.obs, **CLOSE)
        assert_array_equal(terminated | truncated, state.done)
        assert_array_equal(truncated & ~terminated, state.info["truncation"])
        endings |= set(zip(terminated, truncated, strict=True))
    assert {(True, False), (False, True)} <= endings


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_episode_statistics_on_top(mode):
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(
        envcore.make_vec(PENDULUM, 2, autoreset_mode=mode)
    )
    envs.reset(seed=0)
    for _ in range(40):
        envs.step(np.ones((2, 1)))
    single, lengths = envcore.make(PENDULUM), []
    for seed in (0, None, None):
        single.reset(seed=seed)
        lengths.append(next(step for step in range(1, 99) if single.step([1])[2]))
    assert list(envs.return_queue) == list(envs.length_queue)  # it pays 1 a step
    assert set(envs.length_queue) == set(lengths) and len(envs.length_queue) > 10


@pytest.mark.parametrize("array_type", ["numpy", "jax"])
def test_nothing_compiles_after_the_first_step_and_autoreset(array_type):
    envs = envcore.make_vec(PENDULUM, 2, autoreset_mode="SameStep", array_type=array_type)
    actions = [np.ones((2, 1)), jnp.ones((2, 1)), [[1], [1]]]
    envs.reset(seed=0)
    while "final_obs" not in envs.step(actions[0])[4]:
        pass
    events = []

    def listen(event, *_, **__):
        if "/compile/" in event:
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        for seed in (1, None, [5, 2**40]):
            envs.reset(seed=seed, options={"reset_mask": np.array([True, seed is None])})
            for action in actions * 8:
                envs.step(action)
        assert events == []
        jax.jit(lambda x: x + 1)(1.0)
        assert events
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def balance(gains, obs):
    return (gains @ obs)[None]


@pytest.fixture(scope="module")
def task():
    return BraxTask(BraxConfig("inverted_pendulum", episode_length=30, output_transform=jnp.tanh))


def test_functional_face(task):
    assert (task.input_shape, task.output_shape) == ((4,), (1,))
    population = jnp.array([[0, 0, 0, 0], [0.1, 2, 0.1, 0.3], [0, -9, 0, 0]])

    def by_scan(gains):
        def step(carry, _):
            obs, state, reward, done, _ = task.step(
                KEY, carry[1], jnp.tanh(balance(gains, carry[0]))
            )
            return (obs, state), (reward, done)

        return jax.lax.scan(step, task.reset(KEY), length=30)[1]

    rewards, dones = jax.jit(jax.vmap(by_scan))(population)
    assert dones.dtype == bool
    expected = (rewards * (dones.cumsum(axis=1) - dones == 0)).sum(axis=1).tolist()
    assert expected[1] == 30 > expected[2]
    assert task.evaluate_population(KEY, balance, population).tolist() == expected
    assert [task.evaluate(KEY, balance, gains) for gains in population] == expected
    theirs = brax.envs.get_environment("inverted_pendulum", backend=task.config.backend)
    assert_allclose(task.reset(KEY)[0], jax.jit(theirs.reset)(KEY).obs, atol=1e-7)
    assert (task.reset(KEY)[0] != task.reset(jax.random.PRNGKey(4))[0]).all()


def test_show(task, tmp_path):
    gains = jnp.array([0, -9.0, 0, 0])
    total = task.evaluate(KEY, balance, gains)
    for duration in (0.1, 0.25):
        assert task.show(KEY, balance, gains, tmp_path / "a.gif", 60, 80, duration) == total
        with Image.open(tmp_path / "a.gif") as gif:
            assert (gif.size, gif.n_frames, gif.info["duration"]) == (
                (80, 60),
                total + 1,
                1000 * duration,
            )
            assert np.asarray(gif.convert("RGB")).std() > 5
    task.show(KEY, balance, gains, tmp_path / "a.html")
    assert "viewer.js" in (tmp_path / "a.html").read_text()
    for name in ("a.gif", "a.html"):
        with pytest.raises(envcore.OutputError, match="existing, writable folder"):
            task.show(KEY, None, None, tmp_path / "nowhere" / name)


def test_bad_names_and_devices():
    for call, message in [
        (lambda: BraxConfig("antt"), "'ant', 'halfcheetah'"),
        (lambda: envcore.make("brax/Ant-v0", backend="sprng"), "'generalized', 'positional'"),
        (lambda: envcore.make("brax/Swimmer-v0", backend="mjx"), "one of 'generalized', not"),
        (lambda: envcore.make("brax/Ant-v0", healthy_rewrd=2), "Did you mean 'healthy_reward'"),
        (lambda: envcore.make(PENDULUM, device="gpu:64"), "it has .*jax"),
        (lambda: envcore.make(PENDULUM, render_mode="rgb_array", camera="top"), "no camera"),
    ]:
        with pytest.raises(envcore.EnvcoreError, match=message):
            call()


def test_missing_gl_and_torch_an_unwritable_cache_and_a_fork():
    code = f"""
import multiprocessing, sys, envcore
sys.modules["torch"] = None
def attempt(**options):
    try:
        envcore.make({PENDULUM!r}, backend="spring", **options).reset()
        print("works", flush=True)
    except envcore.SetupError as error:
        print(error, flush=True)
attempt(render_mode="rgb_array"), attempt(array_type="torch"), attempt()
child = multiprocessing.get_context("fork").Process(target=attempt, daemon=True)
child.start(), child.join(30)
"""
    bare = {**NO_DISPLAY, "MUJOCO_GL": "glfw", "ENVCORE_CACHE": os.devnull}
    no_gl, no_torch, no_cache, forked = printed_by(code, env=bare).splitlines()[-4:]
    assert "libosmesa6" in no_gl and "pip install torch" in no_torch
    assert no_cache == "works" and "spawn" in forked


def test_action_repeat_is_upstreams():
    theirs = brax.envs.create("reacher", action_repeat=3, auto_reset=False, backend="spring")
    state, step = jax.jit(theirs.reset)(jax.random.PRNGKey(1)), jax.jit(theirs.step)
    env = envcore.make("brax/Reacher-v0", action_repeat=3, backend="spring")
    task = BraxTask(BraxConfig("reacher", "spring", action_repeat=3))
    env.reset(seed=1)
    action = np.array([0.3, -0.2], np.float32)
    expected = step(state, action)
    stepped = task.step(None, task.reset(jax.random.PRNGKey(1))[1], action)
    for obs, reward in (env.step(action)[:2], stepped[:3:2]):
        np.testing.assert_allclose([*obs, reward], [*expected.obs, expected.reward], atol=1e-4)
    assert next(count for count in range(2, 1000) if env.step(action * 0)[3]) == 334


def test_loading_a_model_that_warns_leaves_no_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    envcore.make("brax/HalfCheetah-v0", ctrl_cost_weight=0.25).close()  # not one loaded earlier
    assert not any(tmp_path.iterdir())
    brax.envs.get_environment("halfcheetah")
    assert "WARNING" in (tmp_path / "MUJOCO_LOG.TXT").read_text()  # so this model does warn


def test_pixels_are_renders_pictures():
    size = {"obs_size": 32, "width": 32, "height": 32, "render_mode": "rgb_array"}
    full = envcore.make(PENDULUM, obs_type="pixels_state", obs_quality="full", **size)
    fast = envcore.make(PENDULUM, obs_type="pixels", **size)
    obs, quick = full.reset(seed=0)[0], fast.reset(seed=0)[0]
    np.testing.assert_array_equal(obs["pixels"], full.render())
    np.testing.assert_array_equal(obs["state"], envcore.make(PENDULUM).reset(seed=0)[0])
    assert 0 < np.abs(quick - obs["pixels"].astype(int)).mean() < 20


def test_text_is_not_taken_for_a_flag():
    with pytest.raises(envcore.OptionError, match="must be true or false"):
        envcore.make("brax/Hopper-v0", terminate_when_unhealthy="no")
