"""How Brax's models are drawn."""

import copy

import mujoco

from envcore.toolkit.mujoco_drawing.studio import Scenery

_WIDEST_VIEW = 3.0  # metres
_FREE_CAMERA = -1


def scenery_of(model: mujoco.MjModel) -> Scenery:
    """Say how a model is drawn: from close by, if it has no camera."""
    if model.ncam:
        return Scenery(lambda: model)
    close = copy.copy(model)  # of a task that stays in one place
    close.stat.extent = min(model.stat.extent, _WIDEST_VIEW)  # a wide floor must not set it
    return Scenery(lambda: close, camera=_FREE_CAMERA)
