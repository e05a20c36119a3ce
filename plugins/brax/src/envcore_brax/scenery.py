"""How Brax's models are drawn."""

import copy

import mujoco

from envcore.jax_batch import Painter
from envcore.toolkit.mujoco_drawing.painter import MujocoPainter

_WIDEST_VIEW = 3.0  # metres


def make_painter(
    model: mujoco.MjModel, width: int, height: int, camera: str | int | None, fast: bool = False
) -> Painter:
    """Make a painter for a model, with a close view if the model has no camera."""
    if model.ncam == 0:  # tasks that stay in one place; a wide floor must not set the distance
        model = copy.copy(model)
        model.stat.extent = min(model.stat.extent, _WIDEST_VIEW)
        camera = -1 if camera is None else camera
    return MujocoPainter(model, width, height, camera, fast=fast)
