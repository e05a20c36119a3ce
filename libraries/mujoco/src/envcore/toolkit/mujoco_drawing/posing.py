"""Puts a model's bodies, cameras and lights where one env has them."""

import copy
from collections.abc import Mapping

import mujoco
import numpy as np

from envcore.toolkit.aliases import NumpyArray

__all__ = ["NO_COLOR", "PICTURED_FIELDS", "SHOWN_GROUPS", "TRACKING_CONSTANTS"]

SHOWN_GROUPS = 3  # MuJoCo shows groups 0 to 2
NO_COLOR = (0.5, 0.5, 0.5, 1.0)  # an element with any other colour overrides its material's

# How the names begin of a model's fields that its pictures follow.
PICTURED_FIELDS = (
    *("geom_pos", "geom_quat", "geom_size", "geom_rgba", "geom_matid", "site_", "mat_", "light_"),
    *("cam_", "body_pos", "body_quat", "jnt_pos", "jnt_axis", "qpos0", "tendon_rgba"),
)
_STAGES = (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_tendon)
# A camera or light that tracks a body reads these constants, and not its own place.
TRACKING_CONSTANTS = (
    "cam_pos0",
    "cam_poscom0",
    "cam_mat0",
    "light_pos0",
    "light_poscom0",
    "light_dir0",
)
_PLACES = {"cam_pos", "cam_quat", "light_pos", "light_dir"}


class PosedModel:
    """A copy of a model with its data, which shows one env at a time."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._usual, self.model = model, copy.copy(model)
        self.data = mujoco.MjData(self.model)
        mujoco.mj_kinematics(self.model, self.data)
        self._turns_at_rest = self.data.xmat.reshape(-1, 3, 3).copy()

    def pose(self, pose: Mapping[str, NumpyArray], fields: Mapping[str, NumpyArray] = {}) -> None:
        """Show an env, from some fields of its data and those of the model that are its own.

        Every env must have the same fields of its own.
        """
        model, data = self.model, self.data
        if fields:
            self._take(fields)
        for name, values in pose.items():
            getattr(data, name)[:] = values
        for stage in _STAGES:
            stage(model, data)

    def _take(self, fields: Mapping[str, NumpyArray]) -> None:
        model = self.model
        for name, values in fields.items():
            own = getattr(model, name)
            own[:] = values.reshape(own.shape)
        # These shortcuts take each part to be where it was compiled.
        model.body_sameframe[:] = model.geom_sameframe[:] = model.site_sameframe[:] = 0
        if fields.keys() & _PLACES:
            for name, values in zip(TRACKING_CONSTANTS, self._tracking_constants(), strict=True):
                if name not in fields:
                    getattr(model, name)[:] = values

    def _tracking_constants(self) -> list[NumpyArray]:
        """Move the constants of tracking cameras and lights as far as these have been moved."""
        model, usual = self.model, self._usual
        of_cameras, of_lights = (
            self._turns_at_rest[bodies] for bodies in (model.cam_bodyid, model.light_bodyid)
        )
        camera_shifts = _turned(of_cameras, model.cam_pos - usual.cam_pos)
        light_shifts = _turned(of_lights, model.light_pos - usual.light_pos)
        aims = np.zeros((model.ncam, 9))
        for aim, turn in zip(aims, model.cam_quat, strict=True):
            mujoco.mju_quat2Mat(aim, turn / np.linalg.norm(turn))
        return [
            usual.cam_pos0 + camera_shifts,
            usual.cam_poscom0 + camera_shifts,
            (of_cameras @ aims.reshape(-1, 3, 3)).reshape(-1, 9),
            usual.light_pos0 + light_shifts,
            usual.light_poscom0 + light_shifts,
            _turned(of_lights, model.light_dir),
        ]


def _turned(turns: NumpyArray, vectors: NumpyArray) -> NumpyArray:
    turned: NumpyArray = np.einsum("nij,nj->ni", turns, vectors)
    return turned
