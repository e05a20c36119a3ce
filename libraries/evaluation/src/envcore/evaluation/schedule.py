"""Shares a run's seeds among batches: here or on Ray, and filmed or not."""

import contextlib
import dataclasses
import itertools
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from pathlib import Path

from envcore.errors import OptionError
from envcore.evaluation.reporting.filming import film, filming_rollout
from envcore.evaluation.running.cluster import run_on_ray
from envcore.evaluation.running.loading import OpenedPolicy
from envcore.evaluation.running.rollout import Ended, Rollout
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.storing.folder import RunFolder
from envcore.toolkit.hosting import find_spec


class Schedule:
    """The episodes that a run has still to play.

    Args:
        settings: The run's, with its plan.
        policy: Opened.
        seeds: All of the run's.
        done: Those that need not be played.
        films: The video files of each seed that is filmed.
        num_envs: The most that a batch may have.
        folder: The run's, if it has one.
    """

    def __init__(
        self,
        settings: Settings,
        policy: OpenedPolicy,
        seeds: range,
        done: Collection[int],
        films: Mapping[int, Sequence[Path]],
        num_envs: int,
        folder: RunFolder | None,
    ) -> None:
        self._settings, self._policy, self._films, self._folder = settings, policy, films, folder
        spoken_for = {*done, *films}
        self._rest = (seed for seed in seeds if seed not in spoken_for)
        self._left = len(seeds) - len(spoken_for)
        self._num_envs = 1 if settings.plan.runs_alone else min(num_envs, self._left)
        self._whole_size = min(num_envs, len(seeds))

    def here(self) -> Generator[Ended, None, None]:
        """Play them in this process, and yield them as they end."""
        if self._films:
            with self._filming(self._whole_size) as rollout:
                plays_all = rollout.envs.num_envs > 1 or self._is_one_stream()
                yield from film(rollout, self._films, self._rest if plays_all else ())
            if plays_all:
                return
        if self._left:
            first, factory = next(self._rest), self._policy.factory
            with Rollout(self._settings, factory, self._num_envs, first_seed=first) as rollout:
                yield from rollout.run(itertools.chain([first], self._rest))

    def on_ray(
        self, address: str, workers: int | None, timeout: float
    ) -> Generator[Ended, None, None]:
        """Film in this process, and play the rest on Ray."""
        settings = self._settings
        if self._is_one_stream():
            raise OptionError(
                f"{settings.env_id} is scored on one env, since its seed does not decide an "
                "episode, and several envs could all draw the same ones. Leave out --ray."
            )
        if self._films:
            with self._filming(1) as rollout:
                yield from film(rollout, self._films)
        if self._left:
            if self._policy.plugin:
                source = getattr(self._policy.factory, "source", settings.policy)
                settings = dataclasses.replace(settings, policy=source)
            seeds = list(self._rest)
            yield from run_on_ray(settings, seeds, self._num_envs, address, workers, timeout)

    def _is_one_stream(self) -> bool:
        """Tell whether all episodes must be drawn by one env, since no seed decides them."""
        settings = self._settings
        return settings.plan.runs_alone and (
            settings.unseeded or find_spec(settings.env_id).nondeterministic
        )

    @contextlib.contextmanager
    def _filming(self, num_envs: int) -> Iterator[Rollout]:
        first, factory = next(iter(self._films)), self._policy.factory
        with filming_rollout(self._settings, factory, num_envs, first) as rollout:
            if self._folder and not self._folder.rows:
                self._folder.begin()
            yield rollout
