"""Reads the scores of the runs that are compared."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from envcore.errors import DataError
from envcore.evaluation.comparing.sides import has_file
from envcore.evaluation.intervals import by_start
from envcore.evaluation.running.scores import Row
from envcore.evaluation.running.success import LOST
from envcore.evaluation.storing.changes import changes_since
from envcore.evaluation.storing.stored_run import (
    LOG,
    SUMMARY,
    read_rows,
    read_settings,
    read_summary,
)
from envcore.toolkit.aliases import JsonObject, NumpyArray

_ABSENT_IS_FALSE = ("success", LOST, "diverged")


@dataclass(frozen=True)
class Run:
    """One run. `seeds` increase, and each of `columns` has a value per seed.

    `names` are all the columns that its rows have, whether they were read or not. `diverged`
    counts the episodes whose physics did.
    """

    path: Path
    settings: JsonObject
    seeds: NumpyArray
    columns: dict[str, NumpyArray]
    names: set[str]
    diverged: int

    @functools.cached_property
    def num_starts(self) -> int | None:
        """How many different starts its seeds pick from, if they are few."""
        if self.settings["unseeded"]:
            return None
        declared = (change.num_starts for change in changes_since(self.settings))
        return next(filter(None, [self.settings.get("num_starts"), *declared]), None)


def as_draws(scores: NumpyArray, seeds: NumpyArray, runs: Iterable[Run]) -> NumpyArray:
    """Average scores over the seeds that have the same start in any of some runs."""
    return by_start(
        scores, seeds, min(filter(None, (run.num_starts for run in runs)), default=None)
    )


@dataclass(frozen=True)
class Contender:
    """The runs of one side. `swept` names what its sweep varies of the env."""

    name: str
    runs: list[Run]
    swept: Collection[str] = ()


def read_run(path: Path, wanted: Collection[str]) -> Run:
    """Read a finished run, with the `wanted` columns."""
    if not has_file(path, LOG):
        raise DataError(f"{path} is not a run's folder: it has no {LOG}. Give what --out named.")
    run = run_of(path, read_settings(path), (row for row, _ in read_rows(path) if row), wanted)
    if not (path / SUMMARY).exists() or read_summary(path).get("episodes", 0) > len(run.seeds):
        raise DataError(
            f"{path} is unfinished. The episodes that end first are the short ones, so their mean "
            "is not the run's. Run its command again, to finish it."
        )
    return run


def run_of(path: Path, settings: JsonObject, rows: Iterable[Row], wanted: Collection[str]) -> Run:
    """Collect the `wanted` columns of some rows."""
    seeds, names, diverged = [], {"diverged"}, 0
    values: dict[str, list[Any]] = defaultdict(list)
    for row in rows:
        seeds.append(row["seed"])
        names.update(row)
        diverged += row.get("diverged", False)
        for name in wanted:
            values[name].append(row.get(name, False if name in _ABSENT_IS_FALSE else None))
    if not seeds:
        raise DataError(f"{path} holds no episodes yet. Run its command again.")
    by_seed = np.array(seeds, np.int64 if max(seeds) < 2**63 else object)
    order, columns = np.argsort(by_seed), {}
    for name in (name for name in wanted if name in names):
        for seed, value in zip(seeds, values[name], strict=True):
            if not isinstance(value, int | float):
                raise DataError(f"In {path}, seed {seed} has no number for {name!r}.")
        columns[name] = np.array(values[name])[order]
    return Run(path, settings, by_seed[order], columns, names, diverged)
