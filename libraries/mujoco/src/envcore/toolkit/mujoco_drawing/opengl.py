"""Draws posed envs with MuJoCo's OpenGL renderer, into one reused offscreen buffer."""

import atexit
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import mujoco
import numpy as np

from envcore.toolkit.aliases import NumpyArray
from envcore.toolkit.mujoco_drawing.gl import current, new_context
from envcore.toolkit.mujoco_drawing.posing import PosedModel
from envcore.toolkit.mujoco_drawing.viewpoints import Viewpoint

_MOST_GEOMS = 5000
_MOST_FLOOR_CELLS = 4096
_COARSE_SHAPES = (12, 6, 2)  # slices and stacks of round shapes, and quads along a box's side
_LARGEST_SHADOW_MAP = 2048  # MuJoCo's default costs a software renderer most of its time
_AS_SOLIDS = [int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]


class Rasterizer:
    """Draws pictures of one size, with or without a display.

    Args:
        posed: The model, which is posed for each env in turn.
        size: The width and the height.
        is_fine: If not, shapes are coarser, with no shadows, reflections or multisampling.

    Raises:
        SetupError: No OpenGL back end works.
    """

    def __init__(self, posed: PosedModel, size: tuple[int, int], is_fine: bool) -> None:
        self._posed, model = posed, posed.model
        model.vis.global_.offwidth, model.vis.global_.offheight = size
        model.vis.quality.shadowsize = min(model.vis.quality.shadowsize, _LARGEST_SHADOW_MAP)
        self._scene = mujoco.MjvScene(model, _MOST_GEOMS)
        if not is_fine:
            _simplify(model, self._scene)
        self._options, self._viewport = mujoco.MjvOption(), mujoco.MjrRect(0, 0, *size)
        gl = new_context(*size)
        self._gl = weakref.proxy(gl)  # OSMesa's would fail noisily if it lived until Python's exit
        with current(self._gl):
            self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR  # the more precise
        # Left to the collector, buffers would be freed in whichever context is current.
        self._free = weakref.finalize(self, _free, gl, self._context)
        atexit.register(self._free)  # so that it runs before EGL's own handler ends the display

    def draw(
        self,
        envs: Iterable[bool],
        viewpoints: Sequence[Viewpoint],
        colors: NumpyArray,
        depths: NumpyArray | None,
    ) -> None:
        """Fill arrays of shape (envs, viewpoints, height, width). Each item of `envs` poses one."""
        model, data, scene = self._posed.model, self._posed.data, self._scene
        upside_down, everything = np.empty_like(colors[0, 0]), mujoco.mjtCatBit.mjCAT_ALL
        for env, _ in enumerate(envs):
            for index, viewpoint in enumerate(viewpoints):
                viewpoint.aim(model, data, scene)
                camera = viewpoint.camera
                mujoco.mjv_updateScene(model, data, self._options, None, camera, everything, scene)
                with current(self._gl):
                    mujoco.mjr_render(self._viewport, scene, self._context)
                    mujoco.mjr_readPixels(upside_down, None, self._viewport, self._context)
                    colors[env, index] = upside_down[::-1]
                    if depths is not None:
                        depths[env, index] = self._depths()[::-1]

    def _depths(self) -> NumpyArray:
        """Draw the scene again with all shapes opaque, as `mujoco.Renderer` does for depth."""
        nearness = np.empty((self._viewport.height, self._viewport.width), np.float32)
        self._scene.flags[_AS_SOLIDS] = True
        try:
            mujoco.mjr_render(self._viewport, self._scene, self._context)
        finally:
            self._scene.flags[_AS_SOLIDS] = False
        mujoco.mjr_readPixels(None, nearness, self._viewport, self._context)
        eye = self._scene.camera[0]
        near, far = eye.frustum_near, eye.frustum_far
        covered = (far - near) * nearness.astype(float)
        depth: NumpyArray = far - covered if eye.orthographic else near * far / (near + covered)
        return depth

    def close(self) -> None:
        """Free the OpenGL context. It may be called twice."""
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
