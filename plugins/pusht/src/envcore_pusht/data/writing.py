"""Creates stores in the public layout, and grows and trims their arrays."""

import importlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from envcore import OutputError
from envcore.toolkit.aliases import JsonObject
from envcore.toolkit.atomic import reporting_write_errors
from envcore.toolkit.locks import claim
from envcore_pusht.data import layout
from envcore_pusht.data.inspection import other_arrays
from envcore_pusht.data.reading import Demos
from envcore_pusht.data.store import ZarrArray
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.full_install import require_zarr_3

_CHUNK_ROWS = 161  # as in the public store
_LARGEST_CHUNK_BYTES = 32 * 2**20
_CHUNK_EPISODES = 4096
_COMPRESSOR = {"id": "blosc", "cname": "zstd", "clevel": 5, "shuffle": 2}
# With every chunk written, one that is absent has been lost.
_CONFIG: Any = {"write_empty_chunks": True}

RECORDED_SHAPES = {
    "state": (5,),
    "action": (2,),
    "keypoint": (9, 2),
    "n_contacts": (1,),
    "img": (layout.IMAGE_SIZE, layout.IMAGE_SIZE, 3),
}


def _zarr() -> Any:
    require_zarr_3("Writing a store")
    return importlib.import_module("zarr")


def open_for_writing(folder: Path) -> Any:
    """Open a store's root group, in order to change it."""
    return _zarr().open_group(folder, mode="r+", use_consolidated=False)


def usual_types(names: Iterable[str]) -> dict[str, str]:
    """Return the number type that the public store has for each of these arrays."""
    return {**dict.fromkeys(names, "<f4"), "episode_ends": "<i8"}


def create_store(
    folder: Path,
    shapes: Mapping[str, tuple[int, ...]],
    attributes: Mapping[str, Any],
    steps: int = 0,
    episodes: int = 0,
    types: Mapping[str, str] | None = None,
) -> JsonObject:
    """Create an empty store, and return its arrays: those of `shapes`, and `episode_ends`."""
    types = {**usual_types(shapes), **(types or {})}
    group = _zarr().create_group(folder, zarr_format=2, attributes=dict(attributes))
    numcodecs = importlib.import_module("numcodecs")  # which zarr brings

    def create(name: str, shape: tuple[int, ...], rows: int, dtype: str) -> ZarrArray:
        return group.create_array(
            name,
            shape=shape,
            chunks=(rows, *shape[1:]),
            dtype=dtype,
            compressors=_COMPRESSOR,
            filters=[numcodecs.get_codec(codec) for codec in layout.FILTERS],
            config=_CONFIG,
        )

    arrays = {
        "episode_ends": create(
            layout.EPISODE_ENDS, (episodes,), _CHUNK_EPISODES, types["episode_ends"]
        )
    }
    for name, shape in shapes.items():
        rows = np.clip(_LARGEST_CHUNK_BYTES // (4 * np.prod(shape)), 1, _CHUNK_ROWS)
        arrays[name] = create(f"data/{name}", (steps, *shape), int(rows), types[name])
    return arrays


def lock_store(path: Path) -> Any:
    """Take the lock that keeps other writers out of a store, and return it."""
    _zarr()  # before the lock leaves a file
    with reporting_write_errors(path):
        path.parent.stat()  # the lock would create missing folders
        busy = f"Another recorder is writing to {path}. Close it, or choose another path."
        return claim(path.with_name(f".{path.name}.lock"), busy)


def drop_unfinished_episode(demos: Demos) -> None:
    """Cut every array back to the last whole episode. The caller holds the lock."""
    if (folder := demos.store.files.folder) is None:
        raise OutputError(f"{demos.path} is a zip, which is never changed. Unpack it first.")
    with reporting_write_errors(folder):
        group = open_for_writing(folder)
        group[layout.EPISODE_ENDS].resize((len(demos),))
        for key in (*map(layout.key_of, demos.shapes), *other_arrays(demos)):
            shape = demos.store.description(key)["shape"]
            if (
                key.startswith("data/")
                and 0 < (shape or [0])[0] - demos.steps <= demos.surplus_rows
            ):
                group[key].resize((demos.steps, *shape[1:]))
        if demos.is_unfinished:
            stored = demos.attributes[layout.ATTRIBUTE]
            group.attrs[layout.ATTRIBUTE] = {
                k: v for k, v in stored.items() if k != "whole_episodes"
            }


def extend(array: ZarrArray, start: int, rows: Array) -> None:
    """Write rows from `start` on, then lengthen the array, so that no reader sees a gap."""
    shape = (start + len(rows), *array.shape[1:])
    longer = _zarr().AsyncArray(array.metadata.update_shape(shape), array.store_path, _CONFIG)
    _zarr().Array(longer)[start:] = rows
    array.resize(shape)
