"""The last few observations of each env, as diffusion policies take them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from envcore.batching import require_memory
from envcore.toolkit.trees import Tree, leaves, map_leaves, to_numpy

_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_COPIES = 3  # the history, its shifted successor, and the policy's own


def _as_arrays(space: Space[Any], batched: Any) -> Tree:
    """Convert a batched observation to arrays. A tuple of texts becomes an array of objects."""
    if isinstance(space, Mapping):
        return {key: _as_arrays(space[key], batched[key]) for key in batched}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_as_arrays, space.spaces, batched))
    if isinstance(space, _NUMERIC) or not isinstance(batched, tuple | list):
        return to_numpy(batched)
    return np.fromiter(batched, object, len(batched))


class History:
    """Keeps the last `steps` observations of each env, and hides the newest `hidden` ones."""

    def __init__(self, steps: int, space: Space[Any], hidden: int = 0) -> None:
        self._steps, self._length, self._space = steps, steps + hidden, space
        self._kept: Tree = None

    def push(self, obs: Any) -> None:
        """Add the observations of a step."""

        def shifted(kept: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
            return np.concatenate([kept[:, 1:], new[:, None]], axis=1)

        if self._length == 1:
            self._kept = obs
        else:
            self._kept = map_leaves(shifted, self._kept, _as_arrays(self._space, obs))

    def restart(self, obs: Any, mask: NDArray[np.bool_]) -> None:
        """Fill the history of the masked envs with their first observation."""

        def refill(kept: NDArray[Any], new: NDArray[Any]) -> None:
            kept[mask] = new[mask, None]

        if self._length == 1:
            self._kept = obs
            return
        arrays = _as_arrays(self._space, obs)
        if self._kept is None:
            size = sum(array.nbytes for array in leaves(arrays)) // len(mask)
            require_memory(len(mask), size * self._length * _COPIES)
            self._kept = map_leaves(lambda new: new[:, None].repeat(self._length, 1), arrays)
        else:
            map_leaves(refill, self._kept, arrays)

    def view(self) -> Any:
        """Return what the policy sees. Above one step, its shape is (envs, steps, ...)."""
        if self._length == 1:
            return self._kept
        shown = 0 if self._steps == 1 else slice(self._steps)
        return map_leaves(lambda kept: kept[:, shown].copy(), self._kept)
