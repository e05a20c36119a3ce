"""Draws one pose of a MuJoCo model at a time, with OpenGL."""

from collections.abc import Mapping

import mujoco
import numpy as np
from numpy.typing import NDArray

from envcore.toolkit.aliases import NumpyArray
from envcore.toolkit.mujoco_drawing.studio import Scenery
from envcore.toolkit.shots import Shot

__all__ = ["MujocoPainter"]


class MujocoPainter:
    """Draws poses of a MuJoCo model, with or without a display, from any thread.

    Args:
        model: An `MjModel`, which is copied.
        width: In pixels.
        height: In pixels.
        camera: A name or index, or -1 for the free camera. By default the model's own.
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
        fast: bool = False,
    ) -> None:
        shot = Shot(width, height, (camera,), "fast" if fast else "full")
        self._studio = Scenery(lambda: model).open(shot)

    def draw(self, pose: Mapping[str, NumpyArray]) -> NDArray[np.uint8]:
        """Draw an RGB frame of a pose, which holds `MjData` fields such as `qpos`."""
        rows = {name: np.asarray(values)[None] for name, values in pose.items()}
        frame: NDArray[np.uint8] = self._studio.draw(1, rows, {}).colors[0, 0]
        return frame

    def close(self) -> None:
        """Free the OpenGL context. It may be called twice."""
        self._studio.close()
