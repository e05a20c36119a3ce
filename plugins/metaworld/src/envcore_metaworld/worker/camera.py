"""Draws LeRobot's picture of a task.

Upstream gives each env an OpenGL context, and they spoil each other's pictures. Here a process has
one, which is never freed.
"""

import functools
from typing import Any

import mujoco
import numpy as np

SIDE = 480
_NAME, _PLACE = "corner2", (0.75, 0.075, 0.7)
_MOST_GEOMS = 1000


@functools.cache
def _opengl() -> Any:
    context = mujoco.GLContext(SIDE, SIDE)
    context.make_current()
    return context


class Camera:
    """The view of one env. Envs of one task share the meshes and textures that were uploaded."""

    _uploaded: tuple[str, Any, Any] | None = None  # a task's name, its context and its scene

    def __init__(self, task: str, model: mujoco.MjModel) -> None:
        self._task, self._model = task, model
        model.camera(_NAME).pos = _PLACE
        self._view, self._options = mujoco.MjvCamera(), mujoco.MjvOption()
        self._view.type, self._view.fixedcamid = (
            mujoco.mjtCamera.mjCAMERA_FIXED,
            model.camera(_NAME).id,
        )

    def draw(self, data: mujoco.MjData) -> Any:
        """Draw an RGB picture. The camera hangs upside down, and the picture is turned upright."""
        (context, scene), frame = self._context_and_scene(), mujoco.MjrRect(0, 0, SIDE, SIDE)
        everything, pixels = mujoco.mjtCatBit.mjCAT_ALL, np.empty((SIDE, SIDE, 3), np.uint8)
        mujoco.mjv_updateScene(
            self._model, data, self._options, None, self._view, everything, scene
        )
        mujoco.mjr_render(frame, scene, context)
        mujoco.mjr_readPixels(pixels, None, frame, context)
        return pixels[:, ::-1]  # OpenGL's rows are from the bottom up already

    def _context_and_scene(self) -> tuple[Any, Any]:
        if Camera._uploaded is None or Camera._uploaded[0] != self._task:
            _opengl()
            if Camera._uploaded:
                Camera._uploaded[1].free()
            context = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_100)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
            Camera._uploaded = self._task, context, mujoco.MjvScene(self._model, _MOST_GEOMS)
        return Camera._uploaded[1:]
