"""Records as one named array per field, which is how snapshots hold them."""

from collections.abc import Collection, Mapping

import numpy as np

from envcore import DataError
from envcore.toolkit.aliases import DType
from envcore_pusht.task.array_types import Array

_LARGEST = 1e15  # far beyond what an episode can reach, and far below where arithmetic overflows


def to_columns(records: Array, prefix: str, left_out: Collection[str] = ()) -> dict[str, Array]:
    """Copy records into an array per field, so that a snapshot does not depend on their layout."""
    names = (name for name in records.dtype.names or () if name not in left_out)
    return {f"{prefix}.{name}": records[name].copy() for name in names}


def from_columns(
    arrays: Mapping[str, Array], prefix: str, dtype: DType, left_out: Collection[str] = ()
) -> Array:
    """Build records from a snapshot's arrays, checking each of them."""
    records = np.zeros(len(arrays["scene.steps"]), dtype)
    for name in (name for name in dtype.names or () if name not in left_out):
        records[name] = checked_column(arrays, f"{prefix}.{name}", records[name].shape)
    return records


def checked_column(arrays: Mapping[str, Array], name: str, shape: tuple[int | None, ...]) -> Array:
    """Return one array of a snapshot, if it is sound. `None` in `shape` allows any length."""
    column = np.asarray(arrays.get(name))
    fits = column.ndim == len(shape) and all(
        a in (None, b) for a, b in zip(shape, column.shape, strict=True)
    )
    if not fits or column.dtype.kind not in "biuf":
        raise DataError(f"The snapshot's {name} is missing or misshapen. Take it again.")
    if column.dtype.kind == "f":
        is_unset = np.isnan(column) if name == "scene.target" else False
        if not ((np.abs(column) <= _LARGEST) | is_unset).all():
            raise DataError(f"The snapshot's {name} is not finite, or absurd. Take it again.")
    return column
