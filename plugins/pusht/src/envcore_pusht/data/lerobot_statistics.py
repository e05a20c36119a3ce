"""The statistics of a LeRobot dataset: of each episode, and of them all.

LeRobot normalises by those of the whole. Its tools that split or edit a dataset compute that anew
from the episodes' own.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from envcore.toolkit.aliases import JsonObject
from envcore_pusht.task.array_types import Array

IMAGE = "observation.image"
_PERCENTS = (1, 10, 50, 90, 99)
_LEVELS = np.arange(256) / 255


class Statistics:
    """Collects a dataset's values, one episode after another."""

    def __init__(self) -> None:
        self._columns: dict[str, list[Array]] = defaultdict(list)
        # How often each level occurs in each colour: in this episode, and in all before it.
        self._levels, self._earlier_levels = np.zeros((2, 3, len(_LEVELS)), np.int64)

    def add_frame(self, frame: Array) -> None:
        """Count a picture of the present episode."""
        for color, counts in enumerate(self._levels):
            counts += np.bincount(frame[..., color].ravel(), minlength=len(_LEVELS))

    def end_episode(self, columns: Mapping[str, Array]) -> JsonObject:
        """Count an episode's columns, and return its statistics as cells of the episodes' table."""
        for name, values in columns.items():
            self._columns[name].append(values)
        found = _of_features(columns, self._levels)
        self._earlier_levels += self._levels
        self._levels[:] = 0
        return {f"stats/{name}/{key}": one for name in found for key, one in found[name].items()}

    def of_all(self) -> JsonObject:
        """Return the content of `stats.json`."""
        whole = {name: np.concatenate(parts) for name, parts in self._columns.items()}
        return _of_features(whole, self._earlier_levels)


def _of_features(columns: Mapping[str, Array], levels: Array) -> JsonObject:
    found = {name: _of_numbers(values) for name, values in columns.items()}
    if levels.any():
        found[IMAGE] = {key: one.reshape(3, 1, 1) for key, one in _of_levels(levels).items()}
    count = [len(columns["action"])]
    return {
        name: {**{key: one.tolist() for key, one in own.items()}, "count": count}
        for name, own in found.items()
    }


def _of_numbers(values: Array) -> dict[str, Array]:
    rows = values.reshape(len(values), -1).astype(float)
    quantiles = zip(_PERCENTS, np.percentile(rows, _PERCENTS, axis=0), strict=True)
    moments = {"min": rows.min(0), "max": rows.max(0), "mean": rows.mean(0), "std": rows.std(0)}
    return moments | {f"q{percent:02}": one for percent, one in quantiles}


def _of_levels(counts: Array) -> dict[str, Array]:
    """Compute each colour's statistics, from how often each of its levels occurs."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    mean, below = shares @ _LEVELS, shares.cumsum(axis=1)
    return {
        "min": np.where(counts > 0, _LEVELS, 1).min(axis=1),
        "max": np.where(counts > 0, _LEVELS, 0).max(axis=1),
        "mean": mean,
        "std": np.sqrt((shares * (_LEVELS - mean[:, None]) ** 2).sum(axis=1)),
        **{f"q{one:02}": _LEVELS[(below >= one / 100).argmax(axis=1)] for one in _PERCENTS},
    }
