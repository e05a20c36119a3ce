"""`is_success` of the manipulation tasks."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from own_tasks import Puck

import envcore

pytestmark = pytest.mark.slow


def placed(env, state, body, pos, quat=(1, 0, 0, 0)):
    start = env.mj_model.jnt_qposadr[env.mj_model.body(body).jntadr[0]]
    qpos = state.data.qpos.at[start : start + 7].set(jnp.r_[jnp.array(pos), jnp.array(quat)])
    return state.replace(data=state.data.replace(qpos=qpos))


def at_the_target(env, state):
    return placed(env, state, "box", state.info["target_pos"], state.data.mocap_quat[0])


def with_the_cabinet_open(env, state):
    qpos = state.data.qpos.at[-1].set(state.info["target_pos"][0] - 0.5)
    return state.replace(data=state.data.replace(qpos=qpos))


def with_the_peg_in(env, state):
    return placed(env, placed(env, state, "socket", [0, 0, 0.4]), "peg", [0.052, 0, 0.4])


def with_the_cube_turned(env, state):
    return state.replace(data=state.data.replace(mocap_quat=state.data.qpos[None, -4:]))


@pytest.mark.parametrize(
    ("name", "solved"),
    [
        ("PandaPickCube", at_the_target),
        *(
            pytest.param(*case, marks=pytest.mark.long)
            for case in [
                ("PandaPickCubeOrientation", at_the_target),
                ("PandaPickCubeCartesian", at_the_target),
                ("PandaOpenCabinet", with_the_cabinet_open),
                ("AlohaHandOver", at_the_target),
                ("AlohaSinglePegInsertion", with_the_peg_in),
                ("LeapCubeReorient", with_the_cube_turned),
            ]
        ),
    ],
)
def test_a_task_succeeds_with_its_object_at_the_target_and_not_at_the_start(name, solved):
    env = envcore.make_jax(f"playground/{name}-v0")
    state, step = jax.jit(env.reset)(jax.random.PRNGKey(1)), jax.jit(env.step)
    still = np.zeros(env.action_size)
    assert state.metrics["is_success"] == step(state, still).metrics["is_success"] == 0
    assert step(solved(env, state), still).metrics["is_success"] == 1
    if name == "PandaPickCubeOrientation":
        upside_down = placed(env, state, "box", state.info["target_pos"], [0, 1, 0, 0])
        assert step(upside_down, still).metrics["is_success"] == 0


def test_a_run_has_a_success_rate():
    result = envcore.evaluate("playground/PandaPickCube-v0", episodes=2, max_steps=2)
    assert [row["success"] for row in result.episodes] == [False, False]


class SucceedsAtItsSecondStep(Puck):
    def reset(self, rng):
        return super().reset(rng).replace(metrics={"is_success": jnp.zeros(())})

    def step(self, state, action):
        state = super().step(state, action)
        is_second = jnp.isclose(state.data.time, 2 * self.dt)
        return dataclasses.replace(state, metrics={"is_success": is_second.astype(float)})

    def __init__(self):
        super().__init__()
        with self._config.unlocked():
            self._config.action_repeat = 3


def test_a_success_in_any_repeat_of_an_action_counts():
    env = envcore.make("playground/Custom-v0", task=SucceedsAtItsSecondStep)
    found = [env.reset(seed=0)[1]["is_success"], *(env.step([0])[4]["is_success"] for _ in "ab")]
    assert found == [False, True, False] and type(found[0]) is bool
