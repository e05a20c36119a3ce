"""Runs one episode per seed on a batch, so that no result depends on the batch's size."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from envcore.errors import DataError
from envcore.evaluation.history import History
from envcore.evaluation.policies import CheckedPolicy
from envcore.evaluation.settings import Settings
from envcore.toolkit.trees import map_leaves, to_numpy

Row: TypeAlias = dict[str, Any]

_SUCCESS_KEYS = ("is_success", "success")


class Rollout:
    """A batch and its policy.

    Episodes start only when the policy is about to be asked, so each sees its action chunks from
    its own first step. Between episodes an env idles: it runs on, uncounted.
    """

    def __init__(
        self, settings: Settings, factory: Callable[..., Any], num_envs: int, draws: bool = False
    ) -> None:
        self._settings = settings
        self.envs = settings.make_envs(num_envs, draws)
        try:
            self._policy = CheckedPolicy(factory, self.envs, settings)
        except BaseException:
            self.envs.close()
            raise

    def run(
        self, seeds: Iterable[int], on_frame: Callable[[Any], None] | None = None
    ) -> Iterator[list[Row]]:
        """Yield the rows of episodes as they end. `on_frame` gets the first env's frames."""
        count, waiting = self.envs.num_envs, iter(seeds)
        self._history = History(self._settings.obs_steps)
        self._scores = _Scores(count)
        self._active = np.zeros(count, bool)
        due = np.ones(count, bool)  # envs that have ended since episodes last started
        must_reset = due.copy()
        while True:
            if due.any():
                if not self._start(due, must_reset, waiting):
                    return
                due, must_reset = np.zeros(count, bool), np.zeros(count, bool)
                self._film(on_frame)
            chunk = self._policy.act(self._history.view())
            for step in range(self._settings.action_steps):
                if step and must_reset.any():
                    self._reset(must_reset, None)
                actions = map_leaves(operator.itemgetter((slice(None), step)), chunk)
                obs, reward, terminated, truncated, info = self.envs.step(actions)
                self._history.push(obs)
                self._scores.add(to_numpy(reward), info)
                self._film(on_frame)
                must_reset = to_numpy(terminated) | to_numpy(truncated)
                if must_reset.any():
                    due |= must_reset
                    yield self._finish(np.flatnonzero(must_reset & self._active))
                    if not self._active.any():
                        break

    def _film(self, on_frame: Callable[[Any], None] | None) -> None:
        if on_frame:
            frames: Any = self.envs.render()
            on_frame(frames[0])

    def _start(
        self, due: NDArray[np.bool_], must_reset: NDArray[np.bool_], waiting: Iterator[int]
    ) -> bool:
        """Returns whether any episode is running."""
        free = np.flatnonzero(due)
        seeds = list(itertools.islice(waiting, len(free)))
        starting = free[: len(seeds)]
        self._active[starting] = True
        if not self._active.any():
            return False
        by_env: list[int | None] = [None] * len(due)
        for env, seed in zip(starting.tolist(), seeds, strict=True):
            by_env[env] = seed
        if (mask := must_reset | (due & self._active)).any():
            self._reset(mask, by_env)
        if seeds:
            self._scores.clear(starting)
            self._policy.reset(starting, seeds)
        return True

    def _reset(self, mask: NDArray[np.bool_], seeds: Any) -> None:
        options = None if mask.all() else {"reset_mask": mask.copy()}
        self._history.restart(self.envs.reset(seed=seeds, options=options)[0], mask)

    def _finish(self, envs: NDArray[np.int64]) -> list[Row]:
        rows = [self._scores.row(env, self._policy.seeds[env]) for env in envs.tolist()]
        self._active[envs] = False
        self._policy.retire(envs)
        return rows

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.envs.close()


class _Scores:
    def __init__(self, count: int) -> None:
        self._returns, self._best = np.zeros(count), np.zeros(count)
        self._first_steps, self._steps = np.zeros(count, np.int64), 0
        self._succeeded, self._reported = np.zeros(count, bool), np.zeros(count, bool)

    def clear(self, envs: NDArray[np.int64]) -> None:
        self._returns[envs], self._best[envs], self._first_steps[envs] = 0.0, -np.inf, self._steps
        self._succeeded[envs] = self._reported[envs] = False

    def add(self, reward: NDArray[Any], info: dict[str, Any]) -> None:
        self._steps += 1
        self._returns += reward
        np.maximum(self._best, reward, out=self._best)
        for key in _SUCCESS_KEYS:
            if key in info:
                present = to_numpy(info.get(f"_{key}", True))
                self._reported |= present
                self._succeeded |= to_numpy(info[key]).astype(bool, copy=False) & present

    def row(self, env: int, seed: int | None) -> Row:
        if not np.isfinite(self._returns[env]):
            raise DataError(
                f"On seed {seed} the env gave a reward that is not finite. Mend the env."
            )
        row = {
            "seed": seed,
            "return": float(self._returns[env]),
            "max_reward": float(self._best[env]),
            "length": self._steps - int(self._first_steps[env]),
        }
        return {**row, "success": bool(self._succeeded[env])} if self._reported[env] else row
