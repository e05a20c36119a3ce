"""Draws poses of one model into one reused offscreen buffer."""

import atexit
import copy
import threading
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from envcore.errors import OptionError, ResetNeededError, suggest
from envcore.toolkit.aliases import NumpyArray
from envcore.toolkit.mujoco_drawing.gl import current, new_context

__all__ = ["MujocoPainter"]

_MOST_GEOMS = 5000
_MOST_FLOOR_CELLS = 4096
_COARSE_SHAPES = (12, 6, 2)  # slices and stacks of round shapes, and quads along a box's side
_LARGEST_SHADOW_MAP = 2048  # MuJoCo's default costs a software renderer most of its time


class MujocoPainter:
    """Draws poses of a MuJoCo model, with or without a display, from any thread.

    Args:
        model: An `MjModel`, which is copied.
        width: In pixels.
        height: In pixels.
        camera: A name or index, or -1 for the free camera. By default the model's own.
        decorate: `decorate(model, data, scene)` adds shapes to each picture.
        fast: Draw coarser shapes, with no shadows, reflections or multisampling.

    Raises:
        OptionError: The model has no such camera.
        SetupError: No OpenGL back end works.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        width: int,
        height: int,
        camera: str | int | None = None,
        decorate: Callable[[Any, Any, Any], None] | None = None,
        fast: bool = False,
    ) -> None:
        self._model = model = copy.copy(model)
        model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        model.vis.quality.shadowsize = min(model.vis.quality.shadowsize, _LARGEST_SHADOW_MAP)
        self._camera, self._decorate = _camera(model, camera), decorate
        self._data, self._scene = mujoco.MjData(model), mujoco.MjvScene(model, _MOST_GEOMS)
        if fast:
            _simplify(model, self._scene)
        self._options, self._viewport = mujoco.MjvOption(), mujoco.MjrRect(0, 0, width, height)
        gl = new_context(width, height)
        self._gl = weakref.proxy(gl)  # OSMesa's would fail noisily if it lived until Python's exit
        self._lock = threading.Lock()
        with current(self._gl):
            self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        # Left to the collector, buffers would be freed in whichever context is current.
        self._free = weakref.finalize(self, _free, gl, self._context)
        atexit.register(self._free)  # so that it runs before EGL's own handler ends the display

    def draw(self, pose: Mapping[str, NumpyArray]) -> NDArray[np.uint8]:
        """Draw an RGB frame of a pose, which holds `MjData` fields such as `qpos`."""
        with self._lock:
            if not self._free.alive:
                raise ResetNeededError("This env is closed: make a new one.")
            return self._draw(pose)

    def _draw(self, pose: Mapping[str, NumpyArray]) -> NDArray[np.uint8]:
        model, data = self._model, self._data
        for name, values in pose.items():
            getattr(data, name)[:] = values
        for place in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_tendon):
            place(model, data)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            model, data, self._options, None, self._camera, everything, self._scene
        )
        if self._decorate:
            self._decorate(model, data, self._scene)
        upside_down = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        with current(self._gl):
            mujoco.mjr_render(self._viewport, self._scene, self._context)
            mujoco.mjr_readPixels(upside_down, None, self._viewport, self._context)
        return upside_down[::-1].copy()

    def close(self) -> None:
        """Free the OpenGL context. It may be called twice."""
        with self._lock:
            self._free()


def _simplify(model: mujoco.MjModel, scene: mujoco.MjvScene) -> None:
    """Drop what costs a software renderer most, and shows least in a small picture."""
    quality = model.vis.quality
    quality.shadowsize = quality.offsamples = 0
    quality.numslices, quality.numstacks, quality.numquads = _COARSE_SHAPES
    for plane in np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE):
        size = model.geom_size[plane]  # two half-widths, and the spacing of the grid it is drawn as
        size[2] = max(size[2], 2 * np.sqrt(size[0] * size[1] / _MOST_FLOOR_CELLS))
    scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
    scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False


def _free(gl: Any, context: Any) -> None:
    with current(gl):
        context.free()
    gl.free()


def _camera(model: mujoco.MjModel, wanted: str | int | None) -> Any:
    """Set up a camera: by default the model's `track`, or its first, or one that follows it."""
    names = [model.camera(index).name for index in range(model.ncam)]
    if wanted is None and names:
        wanted = "track" if "track" in names else 0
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
    elif wanted != -1:
        raise OptionError(f"The model has no camera {wanted!r}. {suggest(wanted, names)}")
    return camera
