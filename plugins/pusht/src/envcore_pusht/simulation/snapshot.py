"""Everything about some envs at one moment, in memory or in a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from envcore import DataError
from envcore.toolkit.aliases import OptionMap
from envcore.toolkit.archive import load_archive, save_archive
from envcore.toolkit.atomic import PathLike
from envcore_pusht.task.array_types import Array

FORMAT = "a Push-T snapshot"
FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What `get_state` returns. `snapshot[i]` is env i's alone.

    `settings` are the options that the physics depends on; each array has a row per env.
    """

    settings: OptionMap
    arrays: Mapping[str, Array]
    version: int = FORMAT_VERSION

    def __len__(self) -> int:
        return len(self.arrays["scene.steps"])

    def __getitem__(self, envs: Any) -> "Snapshot":
        rows = np.atleast_1d(np.arange(len(self))[envs])
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return Snapshot(self.settings, arrays, self.version)

    def save(self, path: PathLike) -> None:
        """Write the snapshot to a `.npz` file, atomically."""
        save_archive(path, FORMAT, self.version, self.settings, self.arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one."""
        settings, arrays = load_archive(path, FORMAT, FORMAT_VERSION)
        if "scene.steps" not in arrays or len({array.shape[:1] for array in arrays.values()}) != 1:
            raise DataError(f"{path} does not hold one row per env in each array. Save it again.")
        return cls(settings, arrays, FORMAT_VERSION if "scene.block_shape" in arrays else 1)
