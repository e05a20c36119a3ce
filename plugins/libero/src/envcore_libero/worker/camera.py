"""Draws a scene as robosuite does. A process has one OpenGL context, which is never freed."""

import functools
from typing import Any

import mujoco
import numpy as np

_MOST_GEOMS, _BUFFER = 1000, (640, 480)


@functools.cache
def _opengl() -> Any:
    context = mujoco.GLContext(*_BUFFER)
    context.make_current()
    return context


class Camera:
    """The meshes and textures of one model, uploaded."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        _opengl()
        self._model, self._data = model, data
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_150)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene, self._view = mujoco.MjvScene(model, _MOST_GEOMS), mujoco.MjvCamera()
        self._view.type, self._options = mujoco.mjtCamera.mjCAMERA_FIXED, mujoco.MjvOption()
        self._options.geomgroup[:2] = 0, 1  # not the shapes that collide, but those that are seen

    def draw(self, name: str, side: int, has_depth: bool = False) -> tuple[Any, Any]:
        """Return a camera's RGB picture, and its depths or `None`. Rows are from the bottom up."""
        self._view.fixedcamid, everything = self._model.camera(name).id, mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, self._data, self._options, None, self._view, everything, self._scene
        )
        frame, pixels = mujoco.MjrRect(0, 0, side, side), np.empty((side, side, 3), np.uint8)
        depths = np.empty((side, side), np.float32) if has_depth else None
        mujoco.mjr_render(frame, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, depths, frame, self._context)
        return pixels, None if depths is None else depths[..., None]

    def free(self) -> None:
        """Free what was uploaded."""
        self._context.free()
