"""Versioned `.npz` files, written atomically and read without pickle."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from envcore.errors import DataError, summarize
from envcore.toolkit.aliases import Json, JsonObject, NumpyArray, OptionMap
from envcore.toolkit.atomic import PathLike, atomic_file, user_path

__all__ = ["ArraySnapshot", "load_archive", "require_version", "save_archive"]


def require_version(found: Json, newest: int, source: object) -> None:
    """Refuse data from a newer release.

    Args:
        found: The format version that the data states.
        newest: The newest that this release reads.
        source: The file or object, for the message.

    Raises:
        DataError: It is not a version from 1 to `newest`.
    """
    if not isinstance(found, int) or found < 1:
        raise DataError(
            f"{source} is damaged: its format version is {found!r}, not an integer from 1. "
            "Restore it from a copy, or make it again."
        )
    if found > newest:
        raise DataError(
            f"{source} has format version {found!r}, but this release reads up to {newest}. "
            "Upgrade envcore and its plugins."
        )


def save_archive(
    path: PathLike,
    kind: str,
    version: int,
    header: Json,
    arrays: OptionMap,
    compressed: bool = False,
) -> None:
    """Write arrays and a header as one `.npz` file, atomically.

    Args:
        path: The file.
        kind: What it holds, in words, such as "a maze snapshot".
        version: The format's version, from 1.
        header: Anything that JSON holds.
        arrays: By name, other than `format`, `format_version` and `header`.
        compressed: Whether to deflate them.

    Raises:
        OutputError: The file cannot be written.
    """
    labels = {"format": kind, "format_version": version, "header": json.dumps(header)}
    with atomic_file(path) as draft, draft.open("wb") as file:
        (np.savez_compressed if compressed else np.savez)(file, **labels, **arrays)  # type: ignore[arg-type]


def load_archive(
    path: PathLike, kind: str, newest: int
) -> tuple[JsonObject, dict[str, NumpyArray]]:
    """Read the header and the arrays of a file that `save_archive` wrote.

    Args:
        path: The file.
        kind: What it must hold.
        newest: The newest format version that the caller reads.

    Raises:
        DataError: It is missing, damaged, of another kind, or too new.
    """
    try:
        with user_path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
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


@dataclass(frozen=True, eq=False)
class ArraySnapshot:
    """A base for what `get_state` returns. `snapshot[i]` is env i's alone.

    Attributes:
        settings: What an env must match to continue from it; anything that JSON holds.
        arrays: By name, each with a row per env.
        version: The version of its format.
        kind: What its file holds, in words. Each subclass sets its own.
    """

    kind: ClassVar[str]
    settings: Mapping[str, Any]
    arrays: Mapping[str, NumpyArray]
    version: int

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def __getitem__(self, envs: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[envs])
        return replace(self, arrays={name: array[rows] for name, array in self.arrays.items()})

    def save(self, path: PathLike) -> None:
        """Write the snapshot to a `.npz` file, atomically."""
        save_archive(path, self.kind, self.version, self.settings, self.arrays)
