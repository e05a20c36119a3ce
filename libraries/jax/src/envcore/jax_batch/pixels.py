"""Turns a batch's observations into pictures, or adds pictures to them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space
from numpy.typing import NDArray

from envcore.batching import require_memory
from envcore.errors import OptionError, SetupError
from envcore.jax_batch.options import JaxOptions
from envcore.jax_batch.task import JaxTask, Pose
from envcore.toolkit.aliases import AnyArray, Observation


class Pixels:
    """Draws the observations of a batch whose `obs_type` has pixels."""

    def __init__(self, task: JaxTask, num_envs: int, options: JaxOptions) -> None:
        make_painter = task.make_painter
        if make_painter is None:
            raise OptionError(f'{task.name} cannot be drawn: use obs_type="state".')
        if task.picture_warning:
            raise SetupError(task.picture_warning)
        if options.obs_quality == "fast":
            make_painter = task.make_fast_painter or make_painter
        height, width = options.obs_shape
        require_memory(num_envs, 3 * height * width * 3)  # ours, the caller's, and the last one's
        self._with_state = options.obs_type == "pixels_state"
        self._painter = make_painter(width, height, options.camera)
        self._frames = np.zeros((num_envs, height, width, 3), np.uint8)
        self._is_drawn = False

    def space(self, state: Space[Any]) -> Space[Any]:
        """Build one env's observation space, from that of its state."""
        picture = Box(0, 255, self._frames.shape[1:], np.uint8)
        if not self._with_state:
            return picture
        if isinstance(state, Dict) and "pixels" in state.spaces:
            raise OptionError('This task already observes "pixels": use obs_type="state".')
        return Dict(self.combine(picture, state.spaces if isinstance(state, Dict) else state))

    def combine(self, pictures: AnyArray, state: Observation) -> Observation:
        """Put pictures and the usual observation together, as `obs_type` asks."""
        if not self._with_state:
            return pictures
        return {"pixels": pictures, **(state if isinstance(state, Mapping) else {"state": state})}

    def current(self, poses: Pose, changed: NDArray[np.bool_] | None = None) -> NDArray[np.uint8]:
        """Return a new array of every env's picture. Only those that `changed` are drawn again."""
        everyone = changed is None or not self._is_drawn
        self._is_drawn = False  # until the last picture, in case drawing is interrupted
        envs = np.arange(len(self._frames))[slice(None) if everyone else changed]
        self._frames[envs] = self.draw(poses, envs)
        self._is_drawn = True
        return self._frames.copy()

    def forget(self) -> None:
        """Draw every env anew at the next call, since their states have been replaced."""
        self._is_drawn = False

    def draw(self, poses: Mapping[str, AnyArray], envs: NDArray[np.intp]) -> NDArray[np.uint8]:
        """Draw a picture for each of some envs."""
        rows = {name: np.array(values) for name, values in poses.items()}
        frames = np.empty((len(envs), *self._frames.shape[1:]), np.uint8)
        for frame, env in zip(frames, envs, strict=True):
            frame[:] = self._painter.draw({name: values[env] for name, values in rows.items()})
        return frames

    def close(self) -> None:
        """Free the painter."""
        self._painter.close()
