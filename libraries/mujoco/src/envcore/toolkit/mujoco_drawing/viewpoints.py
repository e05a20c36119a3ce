"""The views that a model can be drawn from: its own cameras, the free one, and added ones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import mujoco
import numpy as np

from envcore.errors import OptionError, suggest
from envcore.options import reject_unknown, require_array, require_bool
from envcore.toolkit.aliases import NumpyArray, OptionDict, OptionMap, Unchecked

FREE_CAMERA = -1
_KEYS = ("body", "pos", "lookat", "up", "fovy", "turns")
_USUAL_FOVY = 45.0  # degrees, as in MJCF
_FARTHEST = 1e6  # metres
_PARALLEL = 1e-6


class Viewpoint(Protocol):
    """A view of a model. `camera` is what `mjv_updateScene` takes, once `aim` has been called."""

    @property
    def camera(self) -> mujoco.MjvCamera:
        """MuJoCo's description of it."""

    def aim(self, model: mujoco.MjModel, data: mujoco.MjData, scene: mujoco.MjvScene) -> None:
        """Set the scene's two eyes."""


@dataclass(frozen=True)
class _Builtin:
    """One of the model's cameras, or the free one."""

    camera: mujoco.MjvCamera

    def aim(self, model: mujoco.MjModel, data: mujoco.MjData, scene: mujoco.MjvScene) -> None:
        mujoco.mjv_updateCamera(model, data, self.camera, scene)


@dataclass(frozen=True)
class _Added:
    """A camera that the model lacks. The rows of `frame` are its place, its forward and its up."""

    camera: mujoco.MjvCamera
    body: int
    frame: NumpyArray
    fovy: float
    turns: bool

    def aim(self, model: mujoco.MjModel, data: mujoco.MjData, scene: mujoco.MjvScene) -> None:
        frame = self.frame @ data.xmat[self.body].reshape(3, 3).T if self.turns else self.frame
        near = model.vis.map.znear * model.stat.extent
        top = near * math.tan(math.radians(self.fovy) / 2)
        for eye in scene.camera:
            eye.pos, eye.forward, eye.up = data.xpos[self.body] + frame[0], frame[1], frame[2]
            eye.frustum_near, eye.frustum_far = near, model.vis.map.zfar * model.stat.extent
            eye.frustum_bottom, eye.frustum_top = -top, top
            eye.frustum_center = eye.frustum_width = eye.orthographic = 0


def added_viewpoints(model: mujoco.MjModel, added: OptionMap) -> dict[str, Viewpoint]:
    """Check the cameras that are added to a model, and return them by name."""
    added = _nested(added)
    for name in added.keys() & _names(model, "camera", model.ncam):
        raise OptionError(f"The model has a camera {name!r} already. Give yours another name.")
    return {name: _added(model, f"The added camera {name!r}", one) for name, one in added.items()}


def find_viewpoint(
    model: mujoco.MjModel, wanted: str | int | None, added: Mapping[str, Viewpoint] = {}
) -> Viewpoint:
    """Find a view: by default the model's `track`, or its first, or one that follows it."""
    names = _names(model, "camera", model.ncam)
    if wanted is None and names:
        wanted = "track" if "track" in names else 0
    if isinstance(wanted, str) and wanted in added:
        return added[wanted]
    camera = mujoco.MjvCamera()
    mujoco.mjv_defaultFreeCamera(model, camera)
    if wanted is None:
        camera.type, camera.trackbodyid = (
            mujoco.mjtCamera.mjCAMERA_TRACKING,
            min(model.nbody - 1, 1),
        )
    elif wanted in names or wanted in range(model.ncam):
        camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        camera.fixedcamid = names.index(wanted) if isinstance(wanted, str) else wanted
    elif wanted != FREE_CAMERA:
        raise OptionError(
            f"The model has no camera {wanted!r}. {_choices(wanted, [*names, *added])} Add one "
            "with add_cameras."
        )
    return _Builtin(camera)


def _nested(added: OptionMap) -> OptionDict:
    """Turn `{"wrist.pos": ...}`, as a command line gives it, into `{"wrist": {"pos": ...}}`."""
    nested: OptionDict = {}
    for name, value in added.items():
        camera, _, key = name.rpartition(".")
        if not camera or isinstance(value, Mapping):
            nested[name] = value
        else:
            nested[camera] = {**nested.get(camera, {}), key: value}
    return nested


def _names(model: mujoco.MjModel, kind: str, count: int) -> list[str]:
    return [getattr(model, kind)(index).name for index in range(count)]


def _choices(wanted: Unchecked, names: list[str]) -> str:
    """List all the names that there are, after the nearest if one is near."""
    hint = suggest(wanted, names)
    listed = f"It has: {', '.join(filter(None, names)) or 'none'}."
    return f"{hint} {listed}" if hint.startswith("Did") else listed


def _added(model: mujoco.MjModel, label: str, given: Unchecked) -> _Added:
    if not (isinstance(given, Mapping) and {"pos", "lookat"} <= given.keys()):
        raise OptionError(
            f'{label} needs a pos and a lookat, as in {{"pos": [1, 0, 1], "lookat": [0, 0, 0]}}.'
        )
    reject_unknown(given, _KEYS, label)
    bodies, body = _names(model, "body", model.nbody), given.get("body")
    if body is not None and (not body or body not in bodies):
        raise OptionError(
            f"{label} is on {body!r}, but the model has no such body. {_choices(body, bodies)}"
        )
    pos, lookat = (_vector(label, key, given[key]) for key in ("pos", "lookat"))
    if np.linalg.norm(lookat - pos) < _PARALLEL:
        raise OptionError(f"{label} looks at its own pos. Give it another lookat.")
    forward = (lookat - pos) / np.linalg.norm(lookat - pos)
    usual_up = [0, 0, 1] if np.hypot(*forward[:2]) > _PARALLEL else [0, 1, 0]
    up = _vector(label, "up", given.get("up", usual_up))
    up = up - forward * (up @ forward)
    if np.linalg.norm(up) < _PARALLEL:
        raise OptionError(f"{label} looks along its up. Give it another up.")
    fovy = float(require_array(f"{label}'s fovy", given.get("fovy", _USUAL_FOVY), [()], 180))
    if not 0 < fovy < 180:
        raise OptionError(f"{label}'s fovy must lie between 0 and 180 degrees, not {fovy:g}.")
    camera = mujoco.MjvCamera()
    camera.type = mujoco.mjtCamera.mjCAMERA_USER
    frame = np.array([pos, forward, up / np.linalg.norm(up)])
    turns = require_bool(f"{label}'s turns", given.get("turns", True))
    return _Added(camera, 0 if body is None else bodies.index(body), frame, fovy, turns)


def _vector(label: str, key: str, value: Unchecked) -> NumpyArray:
    return require_array(f"{label}'s {key}", value, [(3,)], _FARTHEST)
