"""Steps the physics under robosuite's controller, with upstream's bits and far less work.

Upstream runs MuJoCo's whole forward pass three times in each substep. The positions, contacts and
velocities are the same each time, so they are computed once here. The constraint solver must still
run three times, since each run starts from the last one's result.

The matrix products are upstream's, on arrays of the same memory layout. Another order or layout
would round otherwise.
"""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
from robosuite.utils.control_utils import nullspace_torques, opspace_matrices, orientation_error

_SUBSTEPS, _POSE = 25, 6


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
        model, data, joints = self._model, self._data, self._joints
        jacobian, masses = np.empty((_POSE, model.nv)), np.empty((model.nv, model.nv))
        linear, angular, control = jacobian[:3], jacobian[3:], data.ctrl
        (weakest, strongest), grips = self._torque_limits, self._grips(action[_POSE])
        for index in range(_SUBSTEPS):
            mujoco.mj_step1(model, data)
            mujoco.mj_fwdActuation(model, data)
            mujoco.mj_fwdAcceleration(model, data)
            mujoco.mj_fwdConstraint(model, data)
            mujoco.mj_fwdConstraint(model, data)
            mujoco.mj_jacSite(model, data, linear, angular, self._site)
            mujoco.mj_fullM(model, masses, data.qM)
            self.controller.ee_pos = data.site_xpos[self._site].copy()
            self.controller.ee_ori_mat = data.site_xmat[self._site].reshape(3, 3).copy()
            if index == 0:
                self.controller.new_update = False  # or it would run a forward pass of its own
                self.controller.set_goal(action[:_POSE])
            torques = self._torques(jacobian, np.asfortranarray(masses[joints, joints]))
            np.minimum(np.maximum(torques, weakest), strongest, out=control[self._motors])
            control[self._fingers] = grips[index]
            mujoco.mj_step2(model, data)
            yield index

    def _torques(self, jacobian: Any, masses: Any) -> Any:
        """Compute the torques of operational-space control that pull the hand to its goal."""
        controller, data, joints = self.controller, self._data, self._joints
        whole, linear, angular = (
            np.asfortranarray(rows[:, joints]) for rows in (jacobian, jacobian[:3], jacobian[3:])
        )
        error = np.concatenate(
            (
                controller.goal_pos - controller.ee_pos,
                orientation_error(controller.goal_ori, controller.ee_ori_mat),
            )
        )
        velocity = np.concatenate((jacobian[:3].dot(data.qvel), jacobian[3:].dot(data.qvel)))
        wanted = error * controller.kp - velocity * controller.kd
        _, of_moving, of_turning, nullspace = opspace_matrices(masses, whole, linear, angular)
        wrench = np.concatenate((of_moving.dot(wanted[:3]), of_turning.dot(wanted[3:])))
        torques = whole.T.dot(wrench) + data.qfrc_bias[joints]
        angles, speeds = data.qpos[self._angles], data.qvel[joints]
        return torques + nullspace_torques(
            masses, nullspace, controller.initial_joint, angles, speeds
        )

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
