"""Lays out a sweep over one or two options as a grid."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from envcore.errors import OptionError
from envcore.toolkit.aliases import JsonObject

POLICY, STEP = "policy", "step"  # the axis of checkpoints, by their names or by their steps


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


def grid_of(runs: Sequence[JsonObject]) -> Grid:
    """Arrange a comparison's runs by their points."""
    points = [run.get("point", {}) for run in runs]
    keys = list(points[0])
    if not keys or any(list(point) != keys for point in points):
        raise OptionError(
            "--grid takes one folder, which `envcore run --sweep` wrote, or several with the same "
            "axis."
        )
    if len(keys) > 2:
        raise OptionError(f"A grid shows one or two swept options, but this sweep has {len(keys)}.")
    by_values = {tuple(point.values()): run for point, run in zip(points, runs, strict=True)}
    values = [list(dict.fromkeys(column)) for column in zip(*by_values, strict=True)]
    if set(itertools.product(*values)) != by_values.keys() or len(by_values) < len(runs):
        raise OptionError("These runs do not fill a grid. Sweep the same values in each.")
    across = list(itertools.product(*values[1:]))
    return Grid(keys, values, [[by_values[down, *rest] for rest in across] for down in values[0]])
