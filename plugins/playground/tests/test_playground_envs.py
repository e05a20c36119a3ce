"""The Gymnasium ids."""

import jax
import numpy as np
import pytest
from mujoco_playground import registry
from numpy.testing import assert_allclose
from processes import printed_by

import envcore
from envcore_playground import upstream
from envcore_playground.settings import TaskOptions
from envcore_playground.tasks import TASKS

pytestmark = pytest.mark.slow

CARTPOLE = "playground/CartpoleBalance-v0"


@pytest.mark.parametrize(
    "name",
    [
        "CartpoleBalance",
        *(pytest.param(name, marks=pytest.mark.long) for name in ("PendulumSwingup", "PointMass")),
    ],
)
def test_equals_upstream_with_clipped_actions(name):
    theirs = registry.load(name, config_overrides={"impl": "jax"})
    ours, step = envcore.make(f"playground/{name}-v0"), jax.jit(theirs.step)
    state = jax.jit(theirs.reset)(jax.random.PRNGKey(5))
    assert_allclose(ours.reset(seed=5)[0], state.obs, atol=1e-6)
    for action in (
        np.random.default_rng(0).uniform(-2, 2, (30, theirs.action_size)).astype(np.float32)
    ):
        obs, reward, _, _, info = ours.step(action)
        state = step(state, action.clip(-1, 1))
        assert_allclose([*obs, reward], [*state.obs, state.reward], rtol=1e-4, atol=1e-4)
        assert {key: info[key] for key in state.metrics} == pytest.approx(
            jax.tree.map(float, state.metrics), abs=1e-4
        )


def test_every_control_suite_task_loads():
    names = [name for name, task in TASKS.items() if task.robot is None]
    loaded = [upstream.load(name, TaskOptions(), jax.devices("cpu")[0]) for name in names]
    assert len(loaded) == 25 and all(one.env.mjx_model.impl.value == "jax" for one in loaded)


def test_a_task_that_uses_old_jax_names_traces_with_dict_observations():
    space = envcore.make("playground/LeapCubeReorient-v0").observation_space
    assert list(space) == ["privileged_state", "state"] and space["state"].shape == (57,)


def test_length_and_repeat_come_from_the_config_and_the_task_draws():
    plain = envcore.make(CARTPOLE, render_mode="rgb_array", width=64, height=48)
    envs = envcore.make_vec(CARTPOLE, 1, config_overrides={"episode_length": 6, "action_repeat": 2})
    plain.reset(seed=0), envs.reset(seed=0)
    for step in range(3):
        (_, first, *_), (obs, second, *_) = plain.step([0.5]), plain.step([0.5])
        found, reward, _, truncated, _ = envs.step([[0.5]])
        assert_allclose([*found[0], reward[0]], [*obs, first + second], atol=1e-5)
        assert truncated[0] == (step == 2)
    assert plain.render().shape == (48, 64, 3) and plain.render().std() > 5


def test_bad_options_and_idle_switches():
    for env_id, options, message in [
        ("playground/CartpoleBalanse-v0", {}, "Did you mean 'playground/CartpoleBalance-v0'"),
        (CARTPOLE, {"config_overrides": {"episode_lenght": 5}}, "Did you mean 'episode_length'"),
        (CARTPOLE, {"config_overrides": {"ctrl_dt": "fast"}}, "ctrl_dt"),
        (CARTPOLE, {"impl": "cuda"}, "'auto', 'jax', 'warp'"),
    ]:
        with pytest.raises(envcore.EnvcoreError, match=message):
            envcore.make(env_id, **options)
    for switch in ("use_tuned_reward", "use_domain_randomization", "use_push_randomization"):
        with pytest.raises(envcore.OptionError, match=f"{switch} does nothing"):
            envcore.make(CARTPOLE, **{switch: True})


@pytest.mark.parametrize(
    "overrides",
    [{"sim_dt": one} for one in (0.02, -0.01, 0, 1e-300, np.nan)]
    + [{"ctrl_dt": one} for one in (0.004, 0, np.inf)]
    + [{"sim_dt": -0.01, "ctrl_dt": -0.01}],
)
def test_periods_that_stop_or_reverse_the_physics_are_refused(overrides):
    with pytest.raises(envcore.OptionError, match=next(iter(overrides))):
        envcore.make(CARTPOLE, config_overrides=overrides)


def test_a_period_that_is_rounded_is_refused_with_the_true_one():
    with pytest.raises(envcore.OptionError, match=r"really last 0\.02 s"):
        envcore.make(CARTPOLE, config_overrides={"ctrl_dt": 0.024})


def test_both_engines_step_in_float64():
    code = f"""
        import envcore
        for impl in ("jax", "mujoco"):
            envs = envcore.make_vec({CARTPOLE!r}, 2, impl=impl, max_episode_steps=5)
            envs.reset(seed=0)
            obs = [envs.step([[1], [-1]])[0] for _ in range(7)]
            assert all(one in envs.observation_space for one in obs)
            print(*obs[4].ravel())
    """
    lines = printed_by(code, env={"JAX_ENABLE_X64": 1}).splitlines()[-2:]
    on_mjx, on_c = (np.array(line.split(), float) for line in lines)
    assert_allclose(on_mjx, on_c, atol=1e-4)
    assert on_mjx[3] > 0.3 and on_mjx[8] < -0.3  # the carts' speeds
