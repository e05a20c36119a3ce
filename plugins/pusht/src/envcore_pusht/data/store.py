"""Finds a store in a folder or zip, and checks the chunk files that zarr would take on trust."""

import itertools
import math
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from envcore import DataError
from envcore.errors import summarize
from envcore_pusht.task.full_install import require_zarr_3

Folder: TypeAlias = Path | zipfile.Path

REMEDY = "Copy or download the store again."
_DEEPEST_NESTING = 2
_BLOSC_SIZE_FIELD = slice(12, 16)


@dataclass(frozen=True)
class Store:
    """A store that is open for reading. `root` is its folder, perhaps inside the zip at `path`."""

    path: Path
    root: Folder
    group: Any

    def array(self, name: str) -> Any:
        """The zarr array, or `None` if the store has none of that name."""
        folder = self.root / name
        described = [folder / file for file in (".zarray", "zarr.json") if (folder / file).exists()]
        if not described:
            if folder.exists() or (self.root / f"{name}/").exists():
                raise DataError(f"{self.path}: {name} has lost its .zarray file. {REMEDY}")
            return None
        try:
            # Before zarr builds the codecs that the file names.
            if "pickle" in described[0].read_text():
                raise ValueError("it is pickled, and nothing is ever unpickled")
            array: Any = self.group[name]
            if array.dtype.kind not in "fiu":
                raise ValueError(f"it holds {array.dtype}, not numbers")
        except Exception as error:
            raise self.damaged(name, error) from error
        return array

    def damaged(self, name: str, error: Exception) -> DataError:
        return DataError(f"{self.path}: cannot read {name} ({summarize(error)}). {REMEDY}")

    def absent_chunks(self, name: str, array: Any, rows: int) -> Iterator[tuple[str, slice]]:
        """The name and rows of each chunk that has no file. Raises if a file is cut off."""
        chunk_shape = array.shards or array.chunks
        sides = zip((rows, *array.shape[1:]), chunk_shape, strict=True)
        is_blosc = not array.shards and "blosc" in str(array.compressors[-1:]).lower()
        for place in itertools.product(*(range(math.ceil(a / b)) for a, b in sides)):
            key = f"{name}/{array.metadata.encode_chunk_key(place)}"
            file = self.root / key
            if not file.exists():
                yield key, slice(place[0] * chunk_shape[0], (place[0] + 1) * chunk_shape[0])
                continue
            try:
                content = file.read_bytes()
            except (OSError, zipfile.BadZipFile) as error:
                raise self.damaged(key, error) from error
            # Blosc reads past the end of a short buffer instead of failing.
            stated = int.from_bytes(content[_BLOSC_SIZE_FIELD], "little")
            if not content or (is_blosc and stated != len(content)):
                raise DataError(f"{self.path}: the chunk {key} is cut off. {REMEDY}")


def open_store(path: Path) -> Store:
    require_zarr_3("Reading a store")
    import zarr
    from zarr.storage import LocalStore, ZipStore

    if not path.exists():
        raise DataError(f"There is no store at {path}. Give a .zarr folder, or a zip of one.")
    if path.is_file() and not zipfile.is_zipfile(path):
        raise DataError(f"{path} is not a folder or a whole zip: it may be cut off. {REMEDY}")
    try:
        root = _find_root(path if path.is_dir() else zipfile.Path(path), path)
        backend: LocalStore | ZipStore
        if isinstance(root, Path):
            backend, inside = LocalStore(root, read_only=True), ""
        else:
            backend, inside = ZipStore(path, mode="r"), root.at
        return Store(
            path, root, zarr.open_group(backend, path=inside, mode="r", use_consolidated=False)
        )
    except DataError:
        raise
    except Exception as error:  # zarr, json and zipfile raise many types
        raise DataError(f"Cannot open {path} ({summarize(error)}). {REMEDY}") from error


def _find_root(top: Folder, path: Path) -> Folder:
    level = [top]
    for _ in range(_DEEPEST_NESTING + 1):
        found = [
            folder
            for folder in level
            if (folder / ".zgroup").exists() or (folder / "zarr.json").exists()
        ]
        if len(found) == 1:
            return found[0]
        if found:
            names = ", ".join(sorted(folder.name for folder in found))
            raise DataError(f"{path} holds several stores ({names}). Give the path of one.")
        level = [
            child
            for folder in level
            for child in folder.iterdir()
            if child.is_dir() and not child.name.startswith((".", "__MACOSX"))
        ]
    raise DataError(f"{path} holds no Zarr store. Give the .zarr folder, or a zip of it.")
