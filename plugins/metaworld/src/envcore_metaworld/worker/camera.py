"""Draws a task: by default, as LeRobot does.

Upstream gives each env an OpenGL context, and they spoil each other's pictures. Here a process has
one, which is never freed.
"""

import functools
from typing import Any

import mujoco
import numpy as np

SIDE = 480
_LEROBOTS, _PLACE = "corner2", (0.75, 0.075, 0.7)
_MOST_GEOMS = 1000


@functools.cache
def _opengl() -> Any:
    context = mujoco.GLContext(SIDE, SIDE)
    context.make_current()
    return context


class Camera:
    """The view of one env. Envs of one task share the meshes and textures that were uploaded."""

    _uploaded: tuple[object, Any, Any] | None = None  # for which task and size; a context; a scene

    def __init__(self, task: str, model: mujoco.MjModel, name: str, size: tuple[int, int]) -> None:
        self._kind, self._model, self._is_lerobots = (task, size), model, name == _LEROBOTS
        self.size, buffer = size, model.vis.global_
        buffer.offwidth, buffer.offheight = map(max, size, (buffer.offwidth, buffer.offheight))
        model.camera(_LEROBOTS).pos = _PLACE
        self._view, self._options = mujoco.MjvCamera(), mujoco.MjvOption()
        self._view.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._view.fixedcamid = model.camera(name).id

    def draw(self, data: mujoco.MjData, size: tuple[int, int], has_shadows: bool = True) -> Any:
        """Draw an RGB picture. LeRobot's camera hangs upside down, and is turned upright."""
        (context, scene), frame = self._context_and_scene(), mujoco.MjrRect(0, 0, *size)
        everything, pixels = mujoco.mjtCatBit.mjCAT_ALL, np.empty((*size[::-1], 3), np.uint8)
        mujoco.mjv_updateScene(
            self._model, data, self._options, None, self._view, everything, scene
        )
        scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = has_shadows
        mujoco.mjr_render(frame, scene, context)
        mujoco.mjr_readPixels(pixels, None, frame, context)
        # OpenGL's rows are from the bottom up.
        return pixels[:, ::-1] if self._is_lerobots else pixels[::-1]

    def _context_and_scene(self) -> tuple[Any, Any]:
        if Camera._uploaded is None or Camera._uploaded[0] != self._kind:
            _opengl()
            if Camera._uploaded:
                Camera._uploaded[1].free()
            context = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_100)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
            Camera._uploaded = self._kind, context, mujoco.MjvScene(self._model, _MOST_GEOMS)
        return Camera._uploaded[1:]
