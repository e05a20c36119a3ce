"""Draws batches of posed envs by tracing rays, on several threads."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import mujoco
import numpy as np
import warp as wp

from envcore.toolkit.aliases import NumpyArray
from envcore.toolkit.mujoco_drawing.posing import PosedModel
from envcore.toolkit.mujoco_drawing.tracing import kernels
from envcore.toolkit.mujoco_drawing.tracing.assets import ModelAssets
from envcore.toolkit.mujoco_drawing.tracing.records import (
    Lens,
    Light,
    LitFace,
    Shape,
    dtype_of,
    shared,
)
from envcore.toolkit.mujoco_drawing.tracing.scene import SceneWriter, lens_of
from envcore.toolkit.mujoco_drawing.tracing.warp_scope import quietly_on_the_cpu
from envcore.toolkit.mujoco_drawing.viewpoints import Viewpoint

_LEAST_PIXELS_PER_THREAD = 8192  # handing over fewer takes longer than drawing them


class Tracer:
    """Traces pictures of one size. They do not depend on the batch or on the number of threads.

    Args:
        posed: The model, which is posed for each env in turn.
        assets: Of that model.
        size: The width and the height.
        is_fine: Whether to draw shadows, and to smooth edges.
        num_threads: The most that trace at once.
    """

    def __init__(
        self,
        posed: PosedModel,
        assets: ModelAssets,
        size: tuple[int, int],
        is_fine: bool,
        num_threads: int,
    ) -> None:
        self._posed, self._assets, self._size, self._is_fine = posed, assets, size, is_fine
        self._writer = SceneWriter(posed.model, assets)
        self._usual = self._writer.describe(posed.model)
        self._scene, self._num_threads = mujoco.MjvScene(), num_threads
        self._pool = ThreadPoolExecutor(num_threads, "envcore-tracer")
        with quietly_on_the_cpu():
            wp.load_module(kernels, device="cpu", block_dim=1)

    def draw(
        self,
        envs: Iterable[bool],
        viewpoints: Sequence[Viewpoint],
        colors: NumpyArray,
        depths: NumpyArray | None,
    ) -> None:
        """Fill arrays of shape (envs, viewpoints, height, width).

        Each item that is taken from `envs` poses the next env, and says if its model is its own.
        """
        job = self._describe(envs, len(colors), viewpoints)
        colors = colors.reshape(-1, *colors.shape[2:])
        if depths is None:
            depths = np.empty(colors.shape[:3], np.float32)
        job.colors = shared(colors, wp.vec3ub, 3)
        job.depths = shared(depths.reshape(colors.shape[:3]), wp.float32)
        job.tones = shared(np.empty(colors.shape[:3], np.float32), wp.float32)
        outlines = np.zeros((len(colors), job.shapes.shape[1]), dtype_of(kernels.Outline))
        job.outlines = shared(outlines, kernels.Outline)
        wp.launch(kernels.outline_shapes, outlines.shape, [job], device="cpu")
        order = outlines["depth"].argsort(axis=1, kind="stable")
        outlines[:] = np.take_along_axis(outlines, order, axis=1)
        self._draw_rows(job)
        if self._is_fine:
            job.refines = 1
            self._draw_rows(job)

    def _describe(self, envs: Iterable[bool], count: int, viewpoints: Sequence[Viewpoint]) -> Any:
        model, data = self._posed.model, self._posed.data
        shapes, lights = (np.tile(records, (count, 1)) for records in self._usual)
        lenses = []
        for env, has_own_model in enumerate(envs):
            if has_own_model:
                shapes[env], lights[env] = self._writer.describe(model)
            self._writer.place(data, shapes[env], lights[env])
            for viewpoint in viewpoints:
                viewpoint.aim(model, data, self._scene)
                between_the_eyes = mujoco.mjv_averageCamera(*self._scene.camera)
                lenses.append(lens_of(between_the_eyes, env, *self._size))
        job: Any = kernels.Job()
        job.shapes, job.lights = shared(shapes, Shape), shared(lights, Light)
        job.casters = job.shapes if self._is_fine else shared(shapes[:, :0].copy(), Shape)
        job.lenses = shared(np.array(lenses, dtype_of(Lens)), Lens)
        return job

    def _draw_rows(self, job: Any) -> None:
        """Share out the rows in turn, so that each thread gets as much of the robot as the next."""
        pictures, height, width = job.colors.shape
        worthwhile = pictures * height * width // _LEAST_PIXELS_PER_THREAD
        threads = max(min(self._num_threads, height, worthwhile), 1)

        def draw(first: int) -> None:
            room = wp.empty(job.shapes.shape[1], kernels.Outline, device="cpu")
            face = wp.empty(1, LitFace, device="cpu")
            inputs = [job, self._assets.record, first, threads, room, face]
            rows = len(range(first, height, threads))
            wp.launch(kernels.draw_rows, (pictures, rows), inputs, device="cpu")

        others = [self._pool.submit(draw, first) for first in range(1, threads)]
        try:
            draw(0)
        finally:
            wait(others)
        for other in others:
            other.result()

    def close(self) -> None:
        """End the threads."""
        self._pool.shutdown()
