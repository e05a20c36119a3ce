"""Everything about some envs at one moment, in memory or in a file."""

from dataclasses import dataclass
from typing import Self

from envcore import DataError
from envcore.toolkit.archive import ArraySnapshot, load_archive
from envcore.toolkit.atomic import PathLike

FORMAT = "a Push-T snapshot"
FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False)
class Snapshot(ArraySnapshot):
    """What `get_state` returns. `snapshot[i]` is env i's alone.

    `settings` are the options that the physics depends on; each array has a row per env.
    """

    kind = FORMAT
    version: int = FORMAT_VERSION

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one."""
        settings, arrays = load_archive(path, FORMAT, FORMAT_VERSION)
        if "scene.steps" not in arrays or len({array.shape[:1] for array in arrays.values()}) != 1:
            raise DataError(f"{path} does not hold one row per env in each array. Save it again.")
        return cls(settings, arrays, FORMAT_VERSION if "scene.block_shape" in arrays else 1)
