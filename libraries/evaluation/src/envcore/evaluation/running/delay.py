"""Makes actions take effect some steps late."""

import numpy as np
from numpy.typing import NDArray

from envcore.toolkit.aliases import Action, NumpyArray
from envcore.toolkit.trees import Tree, map_leaves


class Delay:
    """Gives each env its action of `steps` steps ago, or its episode's first until there is one."""

    def __init__(self, steps: int, num_envs: int) -> None:
        self._steps, self._is_new = steps, np.ones(num_envs, bool)
        self._waiting: Tree = None  # (steps + 1, envs, ...), with the newest last

    def restart(self, envs: NDArray[np.int64]) -> None:
        """Forget the actions of some envs, whose episodes begin."""
        self._is_new[envs] = True

    def applied(self, actions: Action) -> Action:
        """Take the policy's newest actions, and return those that are due."""
        if not self._steps:
            return actions

        def shifted(waiting: NumpyArray, new: NumpyArray) -> NumpyArray:
            later = np.concatenate([waiting[1:], new[None]])
            later[:, self._is_new] = new[self._is_new]
            return later

        if self._waiting is None:
            self._waiting = map_leaves(lambda new: new[None].repeat(self._steps + 1, 0), actions)
        self._waiting = map_leaves(shifted, self._waiting, actions)
        self._is_new[:] = False
        return map_leaves(lambda waiting: waiting[0].copy(), self._waiting)
