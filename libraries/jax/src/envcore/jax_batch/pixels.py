"""Turns a batch's observations into pictures, or adds pictures to them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space
from numpy.typing import NDArray

from envcore.batching import require_memory
from envcore.errors import OptionError
from envcore.jax_batch.options import JaxOptions
from envcore.jax_batch.program import Carry
from envcore.jax_batch.studios import draw_envs, open_studio
from envcore.jax_batch.task import JaxTask, Params
from envcore.toolkit.aliases import Observation
from envcore.toolkit.shots import Pictures

# Of each picture, at the peak: the four arrays of Gymnasium's batched space, our old and new one,
# the caller's old and new one, and those of an episode's last observation.
_COPIES = 11


class Pixels:
    """Draws the observations of a batch whose `obs_type` has pixels.

    Attributes:
        bytes_per_env: The size of one env's pictures.
    """

    def __init__(self, task: JaxTask, num_envs: int, options: JaxOptions) -> None:
        self._shot = shot = options.observed_shot
        self.bytes_per_env = len(shot.cameras) * shot.height * shot.width * (3 + 4 * shot.has_depth)
        require_memory(num_envs, _COPIES * self.bytes_per_env)
        self._with_state = options.obs_type == "pixels_state"
        self._by_name = isinstance(options.camera, list | tuple)
        self._studio = open_studio(task, shot)
        self._latest: Pictures | None = None

    def space(self, state: Space[Any]) -> Space[Any]:
        """Build one env's observation space, from that of its state."""
        shape, cameras = (self._shot.height, self._shot.width), self._shot.cameras
        colors = [Box(0, 255, (*shape, 3), np.uint8) for _ in cameras]
        depths = [Box(0, np.inf, shape, np.float32) for _ in cameras]
        seen = self._laid_out(colors, depths if self._shot.has_depth else None)
        if self._with_state and isinstance(state, Dict):
            for key in seen.keys() & state.spaces.keys():
                raise OptionError(f'This task already observes "{key}": use obs_type="state".')
        return _as_space(self.combine(seen, state.spaces if isinstance(state, Dict) else state))

    def _laid_out(self, colors: Any, depths: Any | None) -> dict[str, Any]:
        """Name the parts of an observation, from sequences that have an item for each camera."""
        names = list(map(str, self._shot.cameras))
        kinds = {"pixels": colors} if depths is None else {"pixels": colors, "depth": depths}
        if self._by_name:
            return {kind: dict(zip(names, each, strict=True)) for kind, each in kinds.items()}
        return {kind: each[0] for kind, each in kinds.items()}

    def _copied(self, pictures: Pictures) -> dict[str, Any]:
        by_camera = (
            None if array is None else [one.copy() for one in array.swapaxes(0, 1)]
            for array in pictures
        )
        return self._laid_out(*by_camera)

    def combine(self, seen: dict[str, Any], state: Observation) -> Observation:
        """Put what was drawn and the usual observation together, as the options ask."""
        if self._with_state:
            return {**seen, **(state if isinstance(state, Mapping) else {"state": state})}
        return seen if self._by_name or self._shot.has_depth else seen["pixels"]

    def current(self, carry: Carry, changed: NDArray[np.bool_] | None = None) -> dict[str, Any]:
        """Return new arrays of every env's pictures. Only those that `changed` are drawn again."""
        latest, self._latest = self._latest, None  # until the last picture, in case of Ctrl-C
        poses = carry.worlds.outputs.pose
        if changed is None or latest is None:
            latest = draw_envs(self._studio, poses, carry.params, np.arange(len(carry.steps)))
        elif changed.any():
            new = draw_envs(self._studio, poses, carry.params, np.flatnonzero(changed))
            latest.colors[changed] = new.colors
            if latest.depths is not None:
                latest.depths[changed] = new.depths
        self._latest = latest
        return self._copied(latest)

    def forget(self) -> None:
        """Draw every env anew at the next call, since their states have been replaced."""
        self._latest = None

    def draw(
        self, poses: Mapping[str, Any], params: Params, rows: NDArray[np.intp]
    ) -> dict[str, Any]:
        """Draw the pictures of some rows of poses."""
        return self._copied(draw_envs(self._studio, poses, params, rows))

    def close(self) -> None:
        """Free the studio."""
        self._studio.close()


def _as_space(parts: Any) -> Space[Any]:
    if isinstance(parts, dict):
        return Dict({key: _as_space(part) for key, part in parts.items()})
    space: Space[Any] = parts
    return space
