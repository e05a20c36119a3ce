"""`command=`: holding the joystick."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from own_tasks import Puck

import envcore
from envcore_playground.tasks import TASKS

pytestmark = pytest.mark.slow

GO1, STILL = "playground/Go1JoystickFlatTerrain-v0", np.zeros((3, 12))
FORWARD, TURN = np.float32([0.8, 0, 0]), np.float32([0, 0.25, -0.5])
ROWS = np.float32([[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]])


def make(**options):
    return envcore.make_vec(GO1, 3, impl="mujoco", autoreset_mode="SameStep", **options)


def shown(obs):
    assert_array_equal(obs["state"][..., 45:], obs["privileged_state"][..., 45:48])
    return obs["state"][..., 45:]


def test_the_observation_and_the_reward_follow_it_from_the_start_and_past_redraws():
    envs = make(command=FORWARD)
    obs, info = envs.reset(seed=0)
    for _ in range(600):  # upstream draws anew about every 250 steps
        assert_array_equal([shown(obs), info["command"]], [[FORWARD] * 3] * 2)
        obs, *_, info = envs.step(STILL)
        for kind, metric, scale in (("linear", "lin", 1), ("angular", "ang", 0.5)):
            expected = scale * np.exp(-(info[f"{kind}_velocity_error"] ** 2) / 0.25)
            assert_allclose(info[f"reward/tracking_{metric}_vel"], expected, rtol=1e-4)
    assert_allclose(info["linear_velocity_error"], 0.8, atol=0.01)


def test_without_it_the_task_draws_and_with_it_nothing_else_changes():
    (free, info), (held, _) = make().reset(seed=0), make(command=TURN).reset(seed=0)
    assert_array_equal(info["command"], shown(free))
    assert len(np.unique(info["command"])) == 9
    assert_array_equal(held["state"][:, :45], free["state"][:, :45])


def test_a_resets_command_lasts_until_the_next_reset():
    envs = make(command=FORWARD, max_episode_steps=2)
    assert_array_equal(shown(envs.reset(seed=0, options={"command": ROWS})[0]), ROWS)
    for _ in range(5):
        assert_array_equal(shown(envs.step(STILL)[0]), ROWS)
    obs, _ = envs.reset(options={"reset_mask": np.array([True, False, False])})
    assert_array_equal(shown(obs), [FORWARD, *ROWS[1:]])


@pytest.mark.parametrize("fresh_starts", [True, False])
def test_steering_reaches_spare_starts_and_changes_none_of_their_draws(fresh_starts):
    steered, steady = (
        make(command=first, max_episode_steps=3, fresh_starts=fresh_starts)
        for first in (FORWARD, ROWS)
    )
    for envs in (steered, steady):
        envs.reset(seed=0)
        envs.reset(options={"reset_mask": np.array([True, False, False])})
        envs.step(STILL)
    assert steered.batch.carry.has_spare.any()
    steered.set_attr("command", ROWS)
    for _ in range(7):
        np.testing.assert_equal(steered.step(STILL)[:2], steady.step(STILL)[:2])
    steered.set_attr("command", [0.8, 0, 0])
    assert_array_equal(steered.get_attr("command"), [FORWARD] * 3)
    steered.set_attr("command", [TURN, None, None])
    obs = steered.reset(seed=0)[0]
    assert_array_equal(shown(obs), [TURN, *shown(make().reset(seed=0)[0])[1:]])


def test_a_bad_command_is_refused_and_changes_nothing():
    envs = make(command=FORWARD)
    envs.reset(seed=0)
    for bad in ([1, 2], [np.nan, 0, 0], "forward", ROWS[:2]):
        with pytest.raises(envcore.OptionError, match="command"):
            envs.set_attr("command", bad)
        with pytest.raises(envcore.OptionError, match="command"):
            envs.reset(options={"command": bad})
    assert_array_equal(shown(envs.step(STILL)[0]), [FORWARD] * 3)


class Steered(Puck):
    def reset(self, rng):
        state, info = super().reset(rng), {"command": jax.random.normal(rng, (3,))}
        return state.replace(obs=self.with_command(state.obs, info), info=info)

    def step(self, state, action):
        state = super().step(state, action)
        return state.replace(obs=self.with_command(state.obs, state.info))

    def with_command(self, obs, info):
        return jnp.concatenate([obs, info["command"]])


class DrawsInPlace(Steered):
    def reset(self, rng):
        state, command = Puck.reset(self, rng), jax.random.normal(rng, (3,))
        return state.replace(obs=jnp.concatenate([state.obs, command]), info={"command": command})


@pytest.mark.parametrize("impl", ["mujoco", "jax"])
def test_a_single_env_of_a_users_task_is_steered(impl):
    env = envcore.make("playground/Custom-v0", task=Steered, impl=impl, command=FORWARD)
    assert_array_equal(env.reset(seed=0)[0][-3:], FORWARD)
    env.unwrapped.command = TURN
    obs, *_, info = env.step([0])
    assert_array_equal([obs[-3:], info["command"]], [TURN, TURN])
    with pytest.raises(envcore.OptionError, match="no joystick that can be held"):
        envcore.make("playground/Custom-v0", task=DrawsInPlace, impl=impl, command=FORWARD)


@pytest.mark.long
@pytest.mark.parametrize(
    "name",
    [name for name in TASKS if "Joystick" in name and "Rough" not in name],
)
def test_every_joystick_is_held(name):
    is_noisy = name in ("Op3Joystick", "BarkourJoystick")  # they add noise to the command
    quiet = {"obs_noise": 0.0} if is_noisy else None
    envs = envcore.make_vec(
        f"playground/{name}-v0", 2, impl="mujoco", command=ROWS[:2], config_overrides=quiet
    )
    obs, _ = envs.reset(seed=[0, 0])
    *_, info = envs.step(np.zeros(envs.action_space.shape))
    first = obs["state"] if isinstance(obs, dict) else obs
    differing = first[:, first[0] != first[1]]
    shown = ROWS[:2] * ([2, 2, 0.25] if name == "BarkourJoystick" else 1)  # as upstream scales it
    assert_array_equal(differing, shown[:, : 0 if name == "SpotJoystickGaitTracking" else 3])
    assert_array_equal(info["command"], ROWS[:2])
    assert len(set(info["linear_velocity_error"])) == 2
    assert any(one[0] != one[1] for key, one in info.items() if key.startswith("reward/track"))
