"""Reads the files in which a sweep and a suite list their runs."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from envcore.errors import DataError, OptionError, summarize
from envcore.toolkit.aliases import JsonObject
from envcore.toolkit.archive import require_version

SWEEP, SWEEP_VERSION = "sweep.json", 3
SUITE, SUITE_VERSION = "suite.json", 1
_TOKEN = re.compile(
    r"""(?:(?<=[\[({,:=])|^)\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|.""", re.DOTALL
)


class SweepListing(NamedTuple):
    """A sweep's runs by name, with its baseline first.

    `values` has each run's value of every axis. `of_env` names what it varies of the env.
    """

    axes: list[str]
    of_env: list[str]
    runs: dict[str, Path]
    values: dict[str, list[str]]


class SuiteListing(NamedTuple):
    """A suite's run folders by task, the episodes of each, and all the ids of each group."""

    tasks: dict[str, Path]
    episodes: int
    groups: dict[str, list[str]]


def split_values(listed: str) -> list[str]:
    """Split values at commas, but not inside brackets or quotes."""
    values, depth = [""], 0
    for token in (match[0] for match in _TOKEN.finditer(listed)):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth == 0:
            values.append("")
        else:
            values[-1] += token
    if depth:
        raise OptionError(f"The brackets of these values do not match: {listed}")
    return values


def task_name(value: object) -> str:
    """Name the task that has one value of an option. An id is its own name."""
    return os.fspath(value) if isinstance(value, str | os.PathLike) else str(value)


def read_sweep(folder: Path) -> SweepListing:
    """Read a sweep's listing, of any format."""
    with _reading(folder / SWEEP, SWEEP_VERSION) as stored:
        version, runs = stored["format_version"], stored["runs"]
        baseline = stored["baseline"] if version > 1 else next(iter(runs), None)
        paths = {name: folder / child for name, child in {baseline: runs[baseline], **runs}.items()}
        if version > 2:
            axes, values = stored["axes"], stored["values"]
        else:  # the names are as `a=1,b=2`
            pairs = {name: [part.partition("=") for part in split_values(name)] for name in paths}
            axes = [key for key, _, _ in pairs[baseline]]
            values = {name: [value for _, _, value in pairs[name]] for name in paths}
        typed = {
            name: [str(one) for _, one in zip(axes, values[name], strict=True)] for name in paths
        }
        return SweepListing(list(map(str, axes)), list(map(str, stored["options"])), paths, typed)


def read_suite(folder: Path) -> SuiteListing:
    """Read a suite's listing."""
    with _reading(folder / SUITE, SUITE_VERSION) as stored:
        tasks = {env_id: folder / child for env_id, child in stored["tasks"].items()}
        groups = {name: list(map(str, ids)) for name, ids in stored["groups"].items()}
        if not tasks:
            raise ValueError("it lists no task")
        return SuiteListing(tasks, int(stored["episodes"]), groups)


@contextlib.contextmanager
def _reading(file: Path, newest: int) -> Iterator[JsonObject]:
    try:
        stored = json.loads(file.read_bytes())
        require_version(stored["format_version"], newest, file)
        yield stored
    except DataError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DataError(
            f"{file} is damaged ({summarize(error)}). Run the {file.stem}'s command again."
        ) from error
