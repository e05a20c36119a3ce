"""Records as one named array per field, which is how snapshots hold them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from envcore import DataError
from envcore_pusht.task.array_types import Array


def to_columns(records: Array, prefix: str) -> dict[str, Array]:
    """By field name, so that a stored snapshot does not depend on the records' layout."""
    return {f"{prefix}.{name}": records[name].copy() for name in records.dtype.names or ()}


def from_columns(arrays: Mapping[str, Array], prefix: str, dtype: np.dtype[Any]) -> Array:
    records = np.zeros(len(arrays["scene.steps"]), dtype)
    for name in dtype.names or ():
        column = arrays.get(f"{prefix}.{name}")
        if column is None or column.shape != records[name].shape:
            raise DataError(f"The snapshot's {prefix}.{name} is missing or misshapen.")
        records[name] = column
    return records
