"""Hands out a run's seeds, and takes back those whose simulator failed."""

import itertools
from collections import Counter, deque
from collections.abc import Iterable

import numpy as np

from envcore.errors import SimulatorError

ATTEMPTS = 4  # at one seed


class SeedQueue:
    """The seeds that are still to be played.

    `is_trusted` is false for an env that has failed time after time, which gets no more seeds.
    """

    def __init__(self, seeds: Iterable[int], num_envs: int, attempts: int = ATTEMPTS) -> None:
        self._fresh, self._returned = iter(seeds), deque[int]()
        self._attempts, self._failures = attempts, Counter[int]()
        self._streaks = np.zeros(num_envs, int)
        self.is_trusted = np.ones(num_envs, bool)

    def take(self, count: int) -> list[int]:
        """Remove and return up to `count` seeds, those that were put back first."""
        again = [self._returned.popleft() for _ in range(min(count, len(self._returned)))]
        return [*again, *itertools.islice(self._fresh, count - len(again))]

    def peek(self) -> list[int]:
        """Return the next seed in a list, which is empty if none is left."""
        self.put_back(seeds := self.take(1))
        return seeds

    def put_back(self, seeds: list[int]) -> None:
        """Return seeds to the front of the queue."""
        self._returned.extendleft(reversed(seeds))

    def ended_well(self, envs: list[int]) -> None:
        """Forget the failures of these envs."""
        self._streaks[envs] = 0

    def failed(self, env: int, seed: int) -> None:
        """Count a simulator's failure, and put its seed back or give up on it.

        A second failure in a row counts against the env and not the seed, while other envs remain.
        """
        self._streaks[env] += 1
        if self._streaks[env] > 1 and self.is_trusted.sum() > 1:
            self.is_trusted[env] = self._streaks[env] < self._attempts - 1
        else:
            self._failures[seed] += 1
        if self._failures[seed] >= self._attempts:
            raise SimulatorError(
                f"The simulator failed at every attempt at seed {seed}, which has no score. "
                "Fix it, and run the same command again."
            )
        self.put_back([seed])
