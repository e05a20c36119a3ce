"""Reads the runs, groups of runs and sweeps that `compare` is given."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from envcore.errors import DataError, OptionError, summarize
from envcore.evaluation.storing.stored_run import (
    LOG,
    SUMMARY,
    read_rows,
    read_settings,
    read_summary,
)
from envcore.toolkit.aliases import JsonObject, NumpyArray
from envcore.toolkit.archive import require_version
from envcore.toolkit.atomic import PathLike, user_path

SWEEP, SWEEP_VERSION = "sweep.json", 2
Dirs: TypeAlias = Iterable[PathLike] | Mapping[str, PathLike | Sequence[PathLike]]

_ABSENT_IS_FALSE = ("success", "diverged")


@dataclass(frozen=True)
class Run:
    """One stored run. `seeds` increase, and each of `columns` has a value per seed.

    `names` are all the columns that its rows have, whether they were read or not.
    """

    path: Path
    settings: JsonObject
    seeds: NumpyArray
    columns: dict[str, NumpyArray]
    names: set[str]


@dataclass(frozen=True)
class Contender:
    """One side of a comparison: a run or a group. `swept` names the options that a sweep varies."""

    name: str
    runs: list[Run]
    swept: Collection[str] = ()


def read_contenders(dirs: Dirs, wanted: Collection[str]) -> list[Contender]:
    """Read each side of a comparison, with the `wanted` columns of its runs."""
    return [
        Contender(name, [_read_run(path, wanted) for path in paths], swept)
        for name, paths, swept in _named(dirs)
    ]


def is_one_sweep(dirs: Sequence[PathLike]) -> bool:
    """Tell whether all that is compared is the folder of one sweep."""
    return len(dirs) == 1 and _is_folder(dirs[0]) and (user_path(dirs[0]) / SWEEP).is_file()


def _is_folder(path: PathLike) -> bool:
    return os.path.isdir(os.path.expanduser(path))  # noqa: PTH111, PTH112 (which never raise)


def _named(dirs: Dirs) -> Iterator[tuple[str, list[Path], Collection[str]]]:
    """Yield each contender's name, its folders, and its swept options."""
    if isinstance(dirs, Mapping):
        for name, given in dirs.items():
            yield _group(str(name), [given] if isinstance(given, str | os.PathLike) else given)
        return
    for item in [dirs] if isinstance(dirs, str | os.PathLike) else dirs:
        if not isinstance(item, str | os.PathLike):
            raise OptionError(f"compare takes folders, or NAME=DIR,DIR,..., not {item!r:.80}.")
        if isinstance(item, str) and "=" in item and not _is_folder(item):
            name, _, listed = item.partition("=")
            yield _group(name, _split_folders(listed))
        elif _is_folder(item) and (user_path(item) / SWEEP).is_file():
            yield from _points_of(user_path(item))
        else:
            yield _group(os.fspath(item), [item])


def _group(name: str, given: Sequence[PathLike]) -> tuple[str, list[Path], Collection[str]]:
    paths = [user_path(path) for path in given]
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise OptionError(f"The group {name!r} must list one or more folders, each once.")
    return name, paths, ()


def _split_folders(listed: str) -> list[str]:
    """Split a list of folders at commas, but not at those in the name of a folder that exists."""
    pieces, folders = listed.split(","), []
    while pieces:
        lengths = range(len(pieces), 0, -1)
        count = next((n for n in lengths if _is_folder(",".join(pieces[:n]))), 1)
        folders.append(",".join(pieces[:count]))
        del pieces[:count]
    return [folder for folder in folders if folder]


def _points_of(folder: Path) -> list[tuple[str, list[Path], Collection[str]]]:
    try:
        stored = json.loads((folder / SWEEP).read_bytes())
        version, swept = stored["format_version"], list(stored["options"])
        require_version(version, SWEEP_VERSION, folder / SWEEP)
        runs = stored["runs"]
        baseline = stored["baseline"] if version > 1 else next(iter(runs), None)
        ordered = {baseline: runs[baseline], **runs}
        return [(name, [folder / child], swept) for name, child in ordered.items()]
    except DataError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(
            f"{folder / SWEEP} is damaged ({summarize(error)}). Run the sweep's command again."
        ) from error


def _read_run(path: Path, wanted: Collection[str]) -> Run:
    if not (_is_folder(path) and os.path.isfile(path / LOG)):  # noqa: PTH113
        raise DataError(f"{path} is no run's folder: it has no {LOG}. Give what --out named.")
    settings, seeds, names = read_settings(path), [], set[str]()
    values: dict[str, list[Any]] = defaultdict(list)
    for row, _ in read_rows(path):
        if row:
            seeds.append(row["seed"])
            names.update(row)
            for name in wanted:
                values[name].append(row.get(name, False if name in _ABSENT_IS_FALSE else None))
    if not seeds:
        raise DataError(f"{path} holds no episodes yet. Run its command again.")
    if not (path / SUMMARY).exists() or read_summary(path).get("episodes", 0) > len(seeds):
        raise DataError(
            f"{path} is unfinished. The episodes that end first are the short ones, so their mean "
            "is not the run's. Run its command again, to finish it."
        )
    names.add("diverged")
    by_seed = np.array(seeds, np.int64 if max(seeds) < 2**63 else object)
    order, columns = np.argsort(by_seed), {}
    for name in (name for name in wanted if name in names):
        for seed, value in zip(seeds, values[name], strict=True):
            if not isinstance(value, int | float):
                raise DataError(f"In {path}, seed {seed} has no number for {name!r}.")
        columns[name] = np.array(values[name])[order]
    return Run(path, settings, by_seed[order], columns, names)
