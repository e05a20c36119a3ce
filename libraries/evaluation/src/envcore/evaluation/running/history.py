"""The last few observations of each env, as diffusion policies take them."""

from collections.abc import Mapping

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from envcore.batching import require_memory
from envcore.toolkit.aliases import AnySpace, NumpyArray, Observation
from envcore.toolkit.trees import Tree, leaves, map_leaves, to_numpy

_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_COPIES = 3  # the history, its shifted successor, and the policy's own


def as_arrays(space: AnySpace, batched: Observation) -> Tree:
    """Convert a batched observation to arrays. A tuple of texts becomes an array of objects."""
    if isinstance(space, Mapping):
        return {key: as_arrays(space[key], batched[key]) for key in batched}
    if isinstance(space, spaces.Tuple):
        return tuple(map(as_arrays, space.spaces, batched))
    if isinstance(space, _NUMERIC) or not isinstance(batched, tuple | list):
        return to_numpy(batched)
    return np.fromiter(batched, object, len(batched))


class History:
    """Keeps the last `steps` observations of each env, and hides the newest `hidden` ones."""

    def __init__(self, steps: int, space: AnySpace, hidden: int = 0) -> None:
        self._steps, self._length, self._space = steps, steps + hidden, space
        self._kept: Tree = None

    def push(self, obs: Observation) -> None:
        """Add the observations of a step."""

        def shifted(kept: NumpyArray, new: NumpyArray) -> NumpyArray:
            return np.concatenate([kept[:, 1:], new[:, None]], axis=1)

        if self._length == 1:
            self._kept = obs
        else:
            self._kept = map_leaves(shifted, self._kept, as_arrays(self._space, obs))

    def restart(self, obs: Observation, mask: NDArray[np.bool_]) -> None:
        """Fill the history of the masked envs with their first observation."""

        def refill(kept: NumpyArray, new: NumpyArray) -> None:
            kept[mask] = new[mask, None]

        if self._length == 1:
            self._kept = obs
            return
        arrays = as_arrays(self._space, obs)
        if self._kept is None:
            size = sum(array.nbytes for array in leaves(arrays)) // len(mask)
            require_memory(len(mask), size * self._length * _COPIES)
            self._kept = map_leaves(lambda new: new[:, None].repeat(self._length, 1), arrays)
        else:
            map_leaves(refill, self._kept, arrays)

    def view(self) -> Observation:
        """Return what the policy sees. Above one step, its shape is (envs, steps, ...)."""
        if self._length == 1:
            return self._kept
        shown = 0 if self._steps == 1 else slice(self._steps)
        return map_leaves(lambda kept: kept[:, shown].copy(), self._kept)
