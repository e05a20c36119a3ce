"""Steps the physics under robosuite's controller, with upstream's bits and far less work.

Upstream runs MuJoCo's whole forward pass three times in each substep. The positions, contacts and
velocities are the same each time, so they are computed once here. The constraint solver must still
run three times, since each run starts from the last one's result.

The matrix products are upstream's, on arrays of the same memory layout, and in NumPy or Numba as it
has them: the two use different BLAS libraries. Any other choice might round differently.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import mujoco
import numba
import numpy as np
from robosuite.utils.control_utils import nullspace_torques, opspace_matrices, orientation_error

_SUBSTEPS, _POSE = 25, 6


class _Terms(NamedTuple):
    """The parts of operational-space control, which pulls the hand to its goal.

    Attributes:
        of_moving: The hand's inertia against moving.
        of_turning: Its inertia against turning.
        jacobian: From the arm's joints to the hand's velocity.
        wanted: The hand's acceleration that the gains ask for.
        posture: The torques that pull the arm to its first pose, without moving the hand.
    """

    of_moving: Any
    of_turning: Any
    jacobian: Any
    wanted: Any
    posture: Any


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _fill(*arrays: Any) -> None:
    """Fill the arrays of `_Terms`, which come first, by upstream's own compiled functions."""
    of_moving, of_turning, whole, wanted, posture, jacobian, masses = arrays[:7]
    place, turn, velocity, goal_place, goal_turn, kp, kd, first_angles, angles, speeds = arrays[7:]
    whole[:], masses = jacobian, np.asfortranarray(masses)
    linear, angular = np.asfortranarray(jacobian[:3]), np.asfortranarray(jacobian[3:])
    _, of_moving[:], of_turning[:], nullspace = opspace_matrices(masses, whole, linear, angular)
    wanted[:3], wanted[3:] = goal_place - place, orientation_error(goal_turn, turn)
    wanted[:] = wanted * kp - velocity * kd
    posture[:] = nullspace_torques(masses, nullspace, first_angles, angles, speeds)


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _clip_sum(out: Any, first: Any, second: Any, third: Any, low: Any, high: Any) -> None:
    out[:] = np.minimum(np.maximum(first + second + third, low), high)


class Arm:
    """The controller and the gripper of one episode, taken over from upstream's robot."""

    def __init__(self, robot: Any) -> None:
        self.controller, sim = robot.controller, robot.sim
        self._model, self._data = sim.model._model, sim.data._data
        self._site = sim.model.site_name2id(self.controller.eef_name)
        self._joints = _span(self.controller.qvel_index)
        self._angles = _span(self.controller.qpos_index)
        self._motors = _span(robot._ref_joint_actuator_indexes)
        self._fingers = _span(list(map(sim.model.actuator_name2id, robot.gripper.actuators)))
        self._torque_limits = robot.torque_limits
        self._grip, self._grip_speed = robot.gripper.current_action, robot.gripper.speed

    def substeps(self, action: Any) -> Iterator[int]:
        """Take one step of the env, and yield after each substep with its index."""
        model, data, controller, joints = self._model, self._data, self.controller, self._joints
        jacobian, masses = np.empty((_POSE, model.nv)), np.empty((model.nv, model.nv))
        linear, angular, qvel = jacobian[:3], jacobian[3:], data.qvel
        place, turn = data.site_xpos[self._site], data.site_xmat[self._site].reshape(3, 3)
        posture = controller.initial_joint, data.qpos[self._angles], qvel[joints]
        torques, fingers, bias = (
            data.ctrl[self._motors],
            data.ctrl[self._fingers],
            data.qfrc_bias[joints],
        )
        shapes = (3, 3), (3, 3), (_POSE, len(torques)), _POSE, len(torques)
        terms = _Terms(*(np.empty(shape, order="F") for shape in shapes))
        velocity, wrench, grips = np.empty(_POSE), np.empty(_POSE), self._grips(action[_POSE])
        of_arm = jacobian[:, joints], masses[joints, joints]
        for index in range(_SUBSTEPS):
            mujoco.mj_step1(model, data)
            mujoco.mj_fwdActuation(model, data)
            mujoco.mj_fwdAcceleration(model, data)
            mujoco.mj_fwdConstraint(model, data)
            mujoco.mj_fwdConstraint(model, data)
            mujoco.mj_jacSite(model, data, linear, angular, self._site)
            mujoco.mj_fullM(model, masses, data.qM)
            if index == 0:
                controller.ee_pos, controller.ee_ori_mat = place.copy(), turn.copy()
                controller.new_update = False  # or it would run a forward pass of its own
                controller.set_goal(action[:_POSE])
                goal = np.array(controller.goal_pos, float), np.array(controller.goal_ori)
            linear.dot(qvel, velocity[:3]), angular.dot(qvel, velocity[3:])
            _fill(
                *terms,
                *of_arm,
                place,
                turn,
                velocity,
                *goal,
                controller.kp,
                controller.kd,
                *posture,
            )
            terms.of_moving.dot(terms.wanted[:3], wrench[:3])
            terms.of_turning.dot(terms.wanted[3:], wrench[3:])
            _clip_sum(
                torques, terms.jacobian.T.dot(wrench), bias, terms.posture, *self._torque_limits
            )
            fingers[:] = grips[index]
            mujoco.mj_step2(model, data)
            yield index
        controller.ee_ori_mat = turn.copy()

    def _grips(self, command: float) -> Any:
        """Move the fingers' targets on by a step, and return their controls for each substep."""
        moves = np.empty((1 + _SUBSTEPS, 2))
        moves[0], moves[1:] = (
            self._grip,
            np.array([-1.0, 1.0]) * self._grip_speed * np.sign(command),
        )
        targets = moves.cumsum(axis=0)[1:].clip(-1, 1)
        self._grip = targets[-1]
        low, high = self._model.actuator_ctrlrange[self._fingers].T
        return 0.5 * (high + low) + 0.5 * (high - low) * targets


def _span(indexes: list[int]) -> slice:
    assert indexes == list(range(indexes[0], indexes[-1] + 1))
    return slice(indexes[0], indexes[-1] + 1)
