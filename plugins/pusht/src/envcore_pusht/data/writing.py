"""Creates stores in the public layout, and appends to them so that a kill harms nothing stored."""

import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from envcore import DataError, OutputError
from envcore.toolkit.atomic import PathLike, atomic_folder, reporting_write_errors
from envcore.toolkit.locks import claim
from envcore_pusht.data import layout
from envcore_pusht.data.reading import load_demos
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


def create_store(
    folder: Path,
    shapes: Mapping[str, tuple[int, ...]],
    attributes: Mapping[str, Any],
    steps: int = 0,
    episodes: int = 0,
) -> dict[str, Any]:
    """The new arrays, by the names of `shapes`, and `episode_ends`."""
    group = _zarr().create_group(folder, zarr_format=2, attributes=dict(attributes))

    def create(name: str, shape: tuple[int, ...], rows: int, dtype: str) -> Any:
        return group.create_array(
            name,
            shape=shape,
            chunks=(rows, *shape[1:]),
            dtype=dtype,
            compressors=_COMPRESSOR,
            config=_CONFIG,
        )

    arrays = {"episode_ends": create(layout.EPISODE_ENDS, (episodes,), _CHUNK_EPISODES, "int64")}
    for name, shape in shapes.items():
        rows = np.clip(_LARGEST_CHUNK_BYTES // (4 * np.prod(shape)), 1, _CHUNK_ROWS)
        arrays[name] = create(f"data/{name}", (steps, *shape), int(rows), "float32")
    return arrays


def new_mark(source: str | None, first_seed: int) -> dict[str, Any]:
    return {"format_version": layout.FORMAT_VERSION, "source": source, "first_seed": first_seed}


class Recorder:
    """Appends episodes to a store, which it creates if need be, and holds against other writers."""

    def __init__(self, path: PathLike, source: str, first_seed: int | None = None) -> None:
        _zarr()  # before the lock leaves a file
        self.path = Path(path).expanduser().resolve()
        with reporting_write_errors(path):
            self.path.parent.stat()  # the lock would create missing folders
            busy = f"Another recorder is writing to {path}. Close it, or choose another path."
            self._lock = claim(self.path.with_name(f".{self.path.name}.lock"), busy)
        try:
            self._open(source, first_seed)
        except BaseException:
            self.close()
            raise

    def _open(self, source: str, first_seed: int | None) -> None:
        if not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir())):
            with atomic_folder(self.path) as draft:
                mark = new_mark(source, first_seed or 0)
                create_store(draft, RECORDED_SHAPES, {layout.ATTRIBUTE: mark})
        if not any((self.path / file).is_file() for file in (".zgroup", "zarr.json")):
            raise OutputError(f"{self.path} is not a store's own folder. Choose another path.")
        demos = load_demos(self.path, images=True)
        if demos.shapes != RECORDED_SHAPES:
            raise DataError(
                f"{self.path} has rows of shapes {demos.shapes}, but recordings have "
                f"{RECORDED_SHAPES}. Choose another path."
            )
        stored_source = demos.source or "teleoperation"
        if stored_source != source or first_seed not in (None, demos.first_seed):
            raise DataError(
                f"{self.path} holds episodes made by {stored_source} from seed {demos.first_seed}; "
                "adding these would mislabel them. Choose another path."
            )
        self._mark = new_mark(source, demos.first_seed)
        self.episodes, self._steps = len(demos), demos.steps
        with reporting_write_errors(self.path):
            self._group = _zarr().open_group(self.path, mode="r+", use_consolidated=False)
            if "whole_episodes" in demos.attributes.get(layout.ATTRIBUTE, {}):
                self._drop_unfinished_episode()

    @property
    def next_seed(self) -> int:
        return int(self._mark["first_seed"]) + self.episodes

    def _array(self, name: str) -> Any:
        return self._group[name]

    def _drop_unfinished_episode(self) -> None:
        self._array(layout.EPISODE_ENDS).resize((self.episodes,))
        for name, shape in RECORDED_SHAPES.items():
            self._array(f"data/{name}").resize((self._steps, *shape))
        self._group.attrs[layout.ATTRIBUTE] = self._mark

    def append(self, episode: Mapping[str, Array]) -> None:
        steps = self._steps + len(episode["action"])
        with reporting_write_errors(self.path):
            self._group.attrs[layout.ATTRIBUTE] = {**self._mark, "whole_episodes": self.episodes}
            for name in RECORDED_SHAPES:
                _extend(self._array(f"data/{name}"), self._steps, episode[name])
            _extend(self._array(layout.EPISODE_ENDS), self.episodes, np.array([steps]))
            self._group.attrs[layout.ATTRIBUTE] = self._mark
        self.episodes, self._steps = self.episodes + 1, steps

    def close(self) -> None:
        self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _extend(array: Any, start: int, rows: Array) -> None:
    """Chunks first and the new length last, so that the array never shows unwritten rows."""
    shape = (start + len(rows), *array.shape[1:])
    longer = _zarr().AsyncArray(array.metadata.update_shape(shape), array.store_path, _CONFIG)
    _zarr().Array(longer)[start:] = rows
    array.resize(shape)
