"""The last few observations of each env, as diffusion policies take them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from envcore.toolkit.trees import map_leaves, to_numpy


class History:
    """With more than one step, `view` has shape (envs, steps, ...), the oldest first."""

    def __init__(self, steps: int) -> None:
        self._steps = steps
        self._kept: Any = None

    def push(self, obs: Any) -> None:
        def shifted(kept: NDArray[Any], new: Any) -> NDArray[Any]:
            return np.concatenate([kept[:, 1:], to_numpy(new)[:, None]], axis=1)

        self._kept = obs if self._steps == 1 else map_leaves(shifted, self._kept, obs)

    def restart(self, obs: Any, mask: NDArray[np.bool_]) -> None:
        """A new episode's history is its first observation, repeated."""

        def repeated(new: Any) -> NDArray[Any]:
            return np.repeat(to_numpy(new)[:, None], self._steps, axis=1)

        def refill(kept: NDArray[Any], new: Any) -> None:
            kept[mask] = to_numpy(new)[mask, None]

        if self._steps == 1:
            self._kept = obs
        elif self._kept is None:
            self._kept = map_leaves(repeated, obs)
        else:
            map_leaves(refill, self._kept, obs)

    def view(self) -> Any:
        return self._kept if self._steps == 1 else map_leaves(np.copy, self._kept)
