"""Seeds a sampling policy by episode, so that no score depends on the size of the batch."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from envcore.toolkit.aliases import Action, Observation


class SeededPolicy:
    """Calls `act(obs, words)` with a new random word for each env, from its episode's seed."""

    needs_history = False

    def __init__(
        self, act: Callable[[Observation, NDArray[np.uint32]], Action], count: int
    ) -> None:
        self._act, self._generators = act, [_generator(env) for env in range(count)]

    def reset(self, envs: NDArray[np.int64], seeds: list[int]) -> None:
        """Begin these envs' streams anew."""
        for env, seed in zip(envs, seeds, strict=True):
            self._generators[env] = _generator(seed)

    def __call__(self, obs: Observation) -> Action:
        words = [generator.integers(2**32) for generator in self._generators]
        return self._act(obs, np.array(words, np.uint32))


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 1])  # not the stream that an env draws its start from
