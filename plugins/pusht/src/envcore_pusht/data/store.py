"""A store's arrays, with checks of the files that zarr would take on trust. It reads only."""

import itertools
import json
import math
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from envcore import DataError
from envcore.errors import summarize
from envcore.toolkit.aliases import Json, JsonObject
from envcore_pusht.data.files import REMEDY, Files
from envcore_pusht.task.full_install import has_zarr_2, require_libraries, require_zarr_3

ZarrArray: TypeAlias = Any  # an array of zarr 2 or zarr 3, whose classes differ

LARGEST_CHUNK_BYTES = 4 * 2**30  # decoded
_BLOSC_DECODED_SIZE, _BLOSC_OWN_SIZE = slice(4, 8), slice(12, 16)


class _Buffers:
    """Presents `Files` in the form that zarr 3's `MemoryStore` reads."""

    def __init__(self, files: Files) -> None:
        self._files = files

    def __getitem__(self, name: str) -> Any:
        from zarr.core.buffer import cpu

        return cpu.Buffer.from_bytes(self._files[name])

    def __contains__(self, name: str) -> bool:
        return name in self._files


def _codec_names(description: Json) -> Iterator[Json]:
    if isinstance(description, dict):
        yield from (description.get("id"), description.get("name"))
        description = [value for key, value in description.items() if key != "attributes"]
    if isinstance(description, list):
        for part in description:
            yield from _codec_names(part)


@dataclass(frozen=True)
class Store:
    """A Zarr store, opened for reading."""

    path: Path
    files: Files

    @property
    def is_format_2(self) -> bool:
        """Whether the store has Zarr's format 2, and not 3."""
        return "zarr.json" not in self.files

    def _json(self, name: str) -> JsonObject:
        try:
            return dict(json.loads(self.files[name])) if name in self.files else {}
        except Exception as error:  # zipfile, zlib and json raise a dozen types
            raise self.damaged(name, error) from error

    def description(self, name: str) -> JsonObject:
        """Read the metadata of an array. It is empty if there is no such array."""
        return self._json(f"{name}/{'.zarray' if self.is_format_2 else 'zarr.json'}")

    def attributes(self, name: str = "") -> JsonObject:
        """Read the attributes of an array or group; by default those of the root."""
        prefix = f"{name}/" if name else ""
        if self.is_format_2:
            return self._json(f"{prefix}.zattrs")
        return dict(self._json(f"{prefix}zarr.json").get("attributes") or {})

    def nodes(self) -> dict[str, bool]:
        """Map every group and array below the root to whether it is an array."""
        found = {}
        for parent, _, file in (name.rpartition("/") for name in sorted(self.files)):
            if parent and file in (".zarray", ".zgroup", "zarr.json"):
                found[parent] = "shape" in self.description(parent)
        return found

    def array(self, name: str, numeric: bool = True) -> ZarrArray:
        """Open an array, or return `None` if the store has none of that name."""
        if not (description := self.description(name)):
            if any(self.files.under(name)):
                raise DataError(f"{self.path}: {name} has lost its .zarray file. {REMEDY}")
            return None
        try:
            # Before zarr builds the codecs that the file names.
            if any("pickle" in str(codec) for codec in _codec_names(description)):
                raise ValueError("it is pickled, and nothing is ever unpickled")
            array = self._open(name)
            if numeric and array.dtype.kind not in "fiu":
                raise ValueError(f"it holds {array.dtype}, not numbers")
            if min(chunk_shape(array), default=1) < 1 or len(chunk_shape(array)) != array.ndim:
                raise ValueError(f"its chunks have the shape {chunk_shape(array)}")
            if (size := math.prod(chunk_shape(array)) * array.dtype.itemsize) > LARGEST_CHUNK_BYTES:
                raise ValueError(f"it claims chunks of {size / 2**30:,.0f} GiB; the limit is 4 GiB")
        except Exception as error:
            raise self.damaged(name, error) from error
        return array

    def _open(self, name: str) -> ZarrArray:
        import zarr

        if has_zarr_2():
            old_zarr: Any = zarr
            files: Any = self.files
            return old_zarr.Array(ChainMap({}, files), path=name, read_only=True)
        buffers: Any = _Buffers(self.files)
        store = zarr.storage.MemoryStore(buffers, read_only=True)
        return zarr.open_array(store, path=name, mode="r", zarr_format=2 if self.is_format_2 else 3)

    def damaged(self, name: str, error: Exception) -> DataError:
        """Build the error for a file that cannot be read."""
        return DataError(f"{self.path}: cannot read {name} ({summarize(error)}). {REMEDY}")

    def chunk_key(self, name: str, array: ZarrArray, place: tuple[int, ...]) -> str:
        """Name the file of the chunk at `place` in an array's grid of chunks."""
        if has_zarr_2():
            separator = self.description(name).get("dimension_separator") or "."
            return f"{name}/{separator.join(map(str, place))}"
        return f"{name}/{array.metadata.encode_chunk_key(place)}"

    def absent_chunks(self, name: str, array: ZarrArray, rows: int) -> Iterator[tuple[str, slice]]:
        """Yield the name and rows of each chunk that has no file. Raise if a file is cut off."""
        shape, description = chunk_shape(array), self.description(name)
        codec = description.get("compressor") or (description.get("codecs") or [{}])[-1]
        is_blosc = "blosc" in (codec.get("id"), codec.get("name"))
        most_bytes = 2 * math.prod(shape) * max(array.dtype.itemsize, 8) + 64  # filters may add
        across = [range(math.ceil(a / b)) for a, b in zip(array.shape[1:], shape[1:], strict=True)]
        for first in range(math.ceil(rows / shape[0])):
            for rest in itertools.product(*across):
                key = self.chunk_key(name, array, (first, *rest))
                if key not in self.files:
                    yield key, slice(first * shape[0], (first + 1) * shape[0])
                    continue
                try:
                    content = self.files[key]
                except Exception as error:
                    raise self.damaged(key, error) from error
                # Blosc believes its header, and reads past the end of a short buffer.
                own, decoded = (
                    int.from_bytes(content[f], "little")
                    for f in (_BLOSC_OWN_SIZE, _BLOSC_DECODED_SIZE)
                )
                if not content or (is_blosc and (own != len(content) or decoded > most_bytes)):
                    raise DataError(
                        f"{self.path}: the chunk {key} is cut off, or damaged. {REMEDY}"
                    )


def chunk_shape(array: ZarrArray) -> tuple[int, ...]:
    """Return the shape of the part of an array that one file holds."""
    return tuple(getattr(array, "shards", None) or array.chunks)


def open_store(path: Path) -> Store:
    """Open a store, a zip of one, or the folder that holds one."""
    require_libraries("Reading a store", "zarr")
    store = Store(path, Files(path))
    if not store.is_format_2:
        require_zarr_3("Reading a store of Zarr's format 3")
    return store
