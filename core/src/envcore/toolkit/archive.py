"""Versioned `.npz` files, written atomically and read without pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from envcore.errors import DataError, summarize
from envcore.toolkit.atomic import PathLike, atomic_file


def require_version(found: Any, newest: int, source: object) -> None:
    if not isinstance(found, int) or not 1 <= found <= newest:
        raise DataError(
            f"{source} has format version {found!r}, but this release reads up to {newest}. "
            "Upgrade envcore and its plugins."
        )


def save_archive(
    path: PathLike, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    labels = {"format": kind, "format_version": version, "header": json.dumps(header)}
    with atomic_file(path) as draft, draft.open("wb") as file:
        np.savez(file, **labels, **arrays)  # type: ignore[arg-type]


def load_archive(
    path: PathLike, kind: str, newest: int
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The header and the arrays of a file that `save_archive` wrote."""
    try:
        with Path(path).expanduser().open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
        found_kind = arrays.pop("format").item()
        version = arrays.pop("format_version").item()
        header = json.loads(arrays.pop("header").item())
    except Exception as error:  # zipfile, zlib and NumPy raise a dozen types for a damaged file
        raise DataError(
            f"Cannot read {path} as {kind} ({summarize(error)}). It is missing, cut off or "
            "another kind of file: check the path, or save it again."
        ) from error
    if found_kind != kind:
        raise DataError(f"{path} holds {found_kind}, not {kind}. Check the path.")
    require_version(version, newest, path)
    return header, arrays
