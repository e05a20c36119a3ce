"""The info that a policy is shown: what each episode's reset gave, updated by its steps."""

import collections
import copy
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from envcore.evaluation.running.scores import Mask
from envcore.toolkit.aliases import Info, ReadOnlyInfo
from envcore.toolkit.hosting import merged_infos
from envcore.toolkit.trees import to_numpy


class EpisodeInfo:
    """Keeps each env's info, and hides its newest `hidden` steps.

    Only the entries of `keys` are kept, or all if that is `None`.
    """

    def __init__(self, count: int, hidden: int, keys: Collection[str] | None) -> None:
        self._keys, self._length = keys, hidden + 1
        self._kept = [collections.deque[Info]([{}], self._length) for _ in range(count)]

    def restart(self, info: ReadOnlyInfo, mask: Mask) -> None:
        """Forget the masked envs' last episodes, and take the info of their reset."""
        for env, own in enumerate(split_info(info, len(mask), self._keys)):
            if mask[env]:
                self._kept[env].extend([own] * self._length)

    def push(self, info: ReadOnlyInfo) -> None:
        """Add the info of a step."""
        for kept, own in zip(
            self._kept, split_info(info, len(self._kept), self._keys), strict=True
        ):
            kept.append(_updated(kept[-1], own))

    def view(self) -> Info:
        """Return a new info in Gymnasium's layout."""
        return merged_infos([kept[0] for kept in self._kept])


def split_info(info: ReadOnlyInfo, count: int, keys: Collection[str] | None = None) -> list[Info]:
    """Copy a batch's info into one for each env. A value that has no rows is every env's."""
    infos: list[Info] = [{} for _ in range(count)]
    for key, value in info.items():
        is_mask = isinstance(key, str) and key.startswith("_") and key[1:] in info
        if is_mask or (keys is not None and key not in keys):
            continue
        rows = split_info(value, count) if isinstance(value, Mapping) else _rows_of(value, count)
        present = np.broadcast_to(to_numpy(info.get(f"_{key}", True)), count)
        for env in np.flatnonzero(present).tolist():
            infos[env][key] = rows[env]
    return infos


def _rows_of(value: Any, count: int) -> list[Any]:
    if hasattr(value, "shape") and not isinstance(value, np.ndarray):
        value = to_numpy(value)
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    has_rows = isinstance(value, np.ndarray | list | tuple) and len(value) == count
    rows = value if has_rows else [value] * count
    # Gymnasium would lay out NumPy's flags as objects.
    return [bool(row) if isinstance(row, np.bool_) else copy.copy(row) for row in rows]


def _updated(old: Info, new: Info) -> Info:
    both = [key for key in new if isinstance(new[key], dict) and isinstance(old.get(key), dict)]
    return old | new | {key: _updated(old[key], new[key]) for key in both}
