"""Lays out a sweep over one or two options as a grid, by the names of its points."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from envcore.errors import OptionError
from envcore.toolkit.aliases import JsonObject

_TOKEN = re.compile(
    r"""(?:(?<=[\[({,:=])|^)\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|.""", re.DOTALL
)


class Grid(NamedTuple):
    """A sweep's runs by their swept values.

    Attributes:
        keys: The one or two swept options. The first goes down, and the second across.
        values: Those of each option, as they were typed.
        runs: A row of a comparison's runs for each value of the first option.
    """

    keys: list[str]
    values: list[list[str]]
    runs: list[list[JsonObject]]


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
        raise OptionError(f"The brackets of --sweep's values do not match: {listed}")
    return values


def grid_of(runs: Sequence[JsonObject]) -> Grid:
    """Arrange the runs of one sweep, whose names are as `a=1,b=2`."""
    points = [[part.partition("=")[::2] for part in split_values(run["name"])] for run in runs]
    keys = [key for key, _ in points[0]]
    if len(keys) > 2:
        raise OptionError(f"A grid shows one or two swept options, but this sweep has {len(keys)}.")
    by_values = {
        tuple(value for _, value in point): run for point, run in zip(points, runs, strict=True)
    }
    values = [list(dict.fromkeys(column)) for column in zip(*by_values, strict=False)]
    if set(itertools.product(*values)) != by_values.keys():
        raise OptionError("These runs do not fill a grid. Run the sweep's command again.")
    across = list(itertools.product(*values[1:]))
    return Grid(keys, values, [[by_values[down, *rest] for rest in across] for down in values[0]])
