"""Adds up what the envs of a batch report, into one row per episode."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from envcore.errors import DataError, OptionError, suggest
from envcore.evaluation.running.success import SUCCESS_KEYS, Successes
from envcore.toolkit.aliases import AnyArray, NumpyArray, ReadOnlyInfo
from envcore.toolkit.trees import to_numpy

Row: TypeAlias = dict[str, Any]
Mask: TypeAlias = NDArray[np.bool_]

RECORDED_PREFIXES = ("final_", "max_", "mean_", "sum_")


def recorded_columns(key: str) -> tuple[str, ...]:
    """Name the columns that `--record KEY` adds to a row."""
    return tuple(prefix + key for prefix in RECORDED_PREFIXES)


def is_repeat(row: Row, stored: Row) -> bool:
    """Tell whether an episode that was played again has scored as it did, to within rounding."""
    numbers = [name for name in stored if isinstance(stored[name], int | float)]
    return all(
        math.isclose(row.get(name, 0), stored[name], rel_tol=1e-4, abs_tol=1e-6) for name in numbers
    )


def flagged(info: ReadOnlyInfo, key: str, count: int) -> Mask:
    """Return a mask of the envs whose info has a true value for the key."""
    if key not in info:
        return np.zeros(count, bool)
    flags: Mask = to_numpy(info[key]).astype(bool) & to_numpy(info.get(f"_{key}", True))
    return flags


class Scores:
    """Adds up the rewards and infos of each env's current episode.

    `seeds` is the policy's list of each env's episode, with `None` for an idle env. `unscaled` says
    whether the env's own reward has replaced one that a wrapper had changed.
    """

    def __init__(
        self, seeds: Sequence[int | None], record: Sequence[str], success: str | None
    ) -> None:
        self._seeds, count = seeds, len(seeds)
        self._returns, self._best = np.zeros(count), np.zeros(count)
        self._first_steps, self._steps = np.zeros(count, np.int64), 0
        self.successes, self._diverged = Successes(count, success), np.zeros(count, bool)
        self._recorded = {key: np.full((2, count), np.nan) for key in record}  # last and best
        self._totals = {key: np.zeros((2, count)) for key in record}  # the sum, and its terms
        self._terminated = np.zeros(count, bool)
        self._starts: dict[int, Row] = {}
        self._info: ReadOnlyInfo = {}
        self._reward: NumpyArray = np.zeros(count)
        self.unscaled = False

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The steps that each env's episode has taken."""
        return self._steps - self._first_steps

    def latest(self) -> dict[str, NumpyArray]:
        """Give the last step's reward and recorded values. One that an env left out is NaN."""
        found = {"reward": self._reward.astype(float)}
        for key, (last, _) in self._recorded.items():
            is_given = key in self._info and to_numpy(self._info.get(f"_{key}", True))
            found[key] = np.where(is_given, last, np.nan)
        return found

    def total(self, count: int) -> float:
        """Add up the returns so far of the first `count` envs."""
        return float(np.nan_to_num(self._returns[:count].sum()))

    def begin(self, envs: NDArray[np.int64], info: ReadOnlyInfo) -> None:
        """Start counting new episodes. `info` is from the reset that began them."""
        self._returns[envs], self._best[envs], self._first_steps[envs] = 0.0, -np.inf, self._steps
        self._diverged[envs] = False
        self.successes.begin(envs)
        for values in self._recorded.values():
            values[:, envs] = np.nan
        for values in self._totals.values():
            values[:, envs] = 0
        for env in envs.tolist():  # an episode that its simulator cut short leaves one
            self._starts.pop(env, None)
        if isinstance(drawn := info.get("variation"), Mapping):
            names = [name for name in drawn if not name.startswith("_")]
            for env in envs.tolist():
                own = {name: to_numpy(drawn[name][env]).tolist() for name in names}
                self._starts[env] = {"variation": own}

    def note_variation(self, env: int, drawn: Row) -> None:
        """Add to an episode's `variation` what its env says that it drew."""
        if drawn:
            self._starts.setdefault(env, {"variation": {}})["variation"].update(drawn)

    def add(self, reward: AnyArray, terminated: Mask, info: ReadOnlyInfo) -> None:
        """Count one step of the batch."""
        self._steps, self._info, reward = self._steps + 1, info, to_numpy(reward)
        self._terminated = terminated
        if "original_reward" in info:
            own, present = self._numbers(info, "original_reward")
            own = np.where(present, own, reward)
            reward, self.unscaled = own, self.unscaled or not np.array_equal(own, reward)
        self._returns += reward
        self._reward = reward
        np.maximum(self._best, reward, out=self._best)
        for key in SUCCESS_KEYS:
            if key in info:
                values, present = self._numbers(info, key)
                self.successes.add(key, values.astype(bool, copy=False), present)
        if "diverged" in info:
            self._diverged |= flagged(info, "diverged", len(reward))
        for key, (last, best) in self._recorded.items():
            if key in info:
                values, present = self._numbers(info, key)
                np.copyto(last, values, where=present)
                np.fmax(best, last, out=best)
                total, terms = self._totals[key]
                total += np.where(present, values, 0)
                terms += present

    def _numbers(self, info: ReadOnlyInfo, key: str) -> tuple[NumpyArray, Mask]:
        """Read an info value as one finite number per env, with a mask of the envs that have it."""
        values, count = to_numpy(info[key]), len(self._seeds)
        present = to_numpy(info.get(f"_{key}", True))
        if values.dtype.kind in "biu" and values.shape == (count,):
            return values, present
        if values.ndim == 0 or values.size == count:
            values = np.resize(values, count)
        if values.shape == (count,) and values.dtype.kind in "biuf":
            numbers = values.astype(float)
        else:
            numbers = np.array([_number(values[env]) for env in range(count)])
        for env in np.flatnonzero(present & ~np.isfinite(numbers)).tolist():
            if self._seeds[env] is not None:
                raise DataError(
                    f"On seed {self._seeds[env]} the env gave info[{key!r}] = "
                    f"{np.asarray(values[env]).tolist()!r:.80}, which is not one finite number."
                )
        return np.nan_to_num(numbers), present

    def row(self, env: int) -> Row:
        """Build the row of an env whose episode has ended."""
        seed = self._seeds[env]
        if not np.isfinite(self._returns[env]):
            raise DataError(
                f"On seed {seed} the env gave a reward that is not finite. Fix the env."
            )
        row: Row = {
            "seed": seed,
            "return": float(self._returns[env]),
            "max_reward": float(self._best[env]),
            "length": self._steps - int(self._first_steps[env]),
            "terminated": bool(self._terminated[env]),
            **self.successes.columns(env),
        }
        if self._diverged[env]:
            row["diverged"] = True
        for key, values in self._recorded.items():
            if np.isnan(values[0, env]):
                known = [name for name in self._info if not name.startswith("_")]
                raise OptionError(
                    f"Cannot record {key!r}: on seed {seed} it was never in the env's info. "
                    f"{suggest(key, known)}"
                )
            total, terms = self._totals[key][:, env].tolist()
            numbers = [*values[:, env].tolist(), total / terms, total]
            row.update(zip(recorded_columns(key), numbers, strict=True))
        return row | self._starts.pop(env, {})


def _number(value: object) -> float:
    if isinstance(value, int | float | np.integer | np.floating | np.bool_):
        return float(value)
    return np.nan
