"""The robots whose model files come from Menagerie: the C engine against MJX, and a contact."""

import functools

import jax
import mujoco
import numpy as np
import pytest

import envcore
from envcore_playground.tasks import ROBOTS_WITH_MESHES_ONLY_SEEN, TASKS

NAMES = [name for name in TASKS if TASKS[name].robot not in (None, *ROBOTS_WITH_MESHES_ONLY_SEEN)]
CARRIED = ("qpos", "qvel", "ctrl", "qacc_warmstart", "mocap_pos", "mocap_quat")


@functools.cache
def usual_difference(name, episodes=4, steps=40):
    """How far MJX's speeds end from the C engine's after one step: the median of some episodes."""
    ours, mjx = (envcore.make_jax(f"playground/{name}-v0", impl=one) for one in ("mujoco", "jax"))
    keys, random = jax.random.split(jax.random.PRNGKey(0), episodes), np.random.default_rng(0)
    reset, blank = jax.jit(ours.reset), jax.jit(mjx.reset)(keys[0])
    step, step_on_mjx, found = jax.jit(ours.step), jax.jit(mjx.step), []
    for state in map(reset, keys):
        for action in random.uniform(-0.5, 0.5, (steps, ours.action_size)):
            data = blank.data.replace(**{one: getattr(state.data, one) for one in CARRIED})
            theirs, state = step_on_mjx(state.replace(data=data), action), step(state, action)
            found.append(np.abs(theirs.data.qvel - state.data.qvel).max())
    return np.median(found)


PUSH_CUBE = "PandaRobotiqPushCube"
MISSED = pytest.mark.xfail(strict=True, reason="The engines keep other corners of a tilted box.")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=MISSED if name == PUSH_CUBE else ()) for name in NAMES]
)
def test_single_steps_agree_with_mjx_as_those_of_other_robots_do(name):
    others = ["Go1JoystickFlatTerrain", "AlohaHandOver"]
    assert usual_difference(name) <= max(map(usual_difference, others))


def test_the_pushed_cube_differs_no_more_than_g1s_feet_which_are_boxes_too():
    assert usual_difference(PUSH_CUBE) <= usual_difference("G1JoystickFlatTerrain")


def test_the_hand_meets_the_cabinets_barrier():
    env = envcore.make_jax("playground/PandaOpenCabinet-v0")
    model, state = env.mj_model, jax.jit(env.reset)(jax.random.PRNGKey(0))
    sensor = model.sensor("barrier_hand_capsule_found").adr[0]
    data, hand = mujoco.MjData(model), model.geom("hand_capsule").id
    reaching = np.array([0, 0.5, 0, -1.2, 0, 0.8, 0])  # the back of the hand leads
    data.qpos[:7] = reaching
    mujoco.mj_kinematics(model, data)
    assert data.geom_xpos[hand, 0] > 0.52  # beyond the barrier
    step, touched = jax.jit(env.step), []
    for _ in range(100):
        state = step(state, np.r_[np.clip((reaching - state.data.ctrl[:7]) / 0.04, -1, 1), 0])
        touched.append(state.data.sensordata[sensor] > 0)
    assert any(touched) and state.data.geom_xpos[hand, 0] < 0.52
