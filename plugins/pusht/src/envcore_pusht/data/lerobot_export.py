"""Streams a store into a dataset of LeRobot's version 3.0."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from envcore import DataError, SetupError
from envcore.toolkit.aliases import JsonObject
from envcore.toolkit.atomic import PathLike, atomic_folder
from envcore.toolkit.video import video_writer
from envcore_pusht.data.lerobot_statistics import IMAGE, Statistics
from envcore_pusht.data.reading import TOLERANCE, gaps
from envcore_pusht.data.replay import Replayer, states_of
from envcore_pusht.data.store import chunk_shape
from envcore_pusht.engines.scene import read_corners
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import require_side

_DATA_PATH = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_VIDEO_PATH = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
_FILES_PER_CHUNK = 1000
_FRAMES_PER_FILE = 5000  # so that a frame's time within its video stays exact in float32
_KEYFRAME_INTERVAL = 2  # as LeRobot's own, since training seeks at random
_FRAMES_AT_ONCE = 256


def _columns(replayer: Replayer, index: int, with_corners: bool) -> tuple[dict[str, Array], Array]:
    """Build an episode's columns and scenes. An action's reward comes from the next row's state."""
    demos, after = replayer.demos, replayer.run(index)
    episode, scenes = demos[index], replayer.stored_scenes(index)
    followed = gaps(states_of(after[-2:-1]), episode.state[-1:]) <= TOLERANCE
    last = after[-1] if followed.all() else scenes[-1]
    coverage = np.append(scenes["coverage"][1:], last["coverage"]) / scenes["success_threshold"]
    steps = np.arange(len(episode))
    columns = {
        "observation.state": episode.state[:, :2].astype(np.float32),
        "action": episode.action.astype(np.float32),
        "next.reward": np.minimum(coverage, 1).astype(np.float32),
        "next.done": steps == steps[-1],
        "next.success": coverage > 1,
        "timestamp": (steps / world.CONTROL_RATE).astype(np.float32),
        "frame_index": steps,
        "episode_index": np.full(len(steps), index),
        "index": steps + demos.episode_ends[index] - len(steps),
        "task_index": np.zeros_like(steps),
    }
    if with_corners:
        corners = np.empty((len(steps), 8 * scenes["part_count"][0]))
        read_corners(scenes, steps, corners)
        columns["observation.environment_state"] = corners.astype(np.float32)
    return columns, scenes


class _Frames:
    """Supplies pictures: the store's own if they have the wanted size, or newly drawn ones."""

    def __init__(self, replayer: Replayer, size: int | None) -> None:
        self._replayer, demos = replayer, replayer.demos
        size = None if size is None else require_side("size", size)
        stored = demos.shapes.get("img")
        self.shape = (size, size, 3) if size else stored or (96, 96, 3)
        self._chunk = chunk_shape(demos.store.array("data/img"))[0] if stored == self.shape else 0
        self._held: tuple[int, Array] = (-1, np.empty(0))
        if self.shape[0] % 2 or self.shape[1] % 2:
            raise DataError(f"A video's sides must be even, not {self.shape[:2]}. Give --size.")

    def of(self, scenes: Array, first_row: int) -> Iterator[Array]:
        if not self._chunk:
            for start in range(0, len(scenes), _FRAMES_AT_ONCE):
                yield from self._replayer.draw(
                    scenes[start : start + _FRAMES_AT_ONCE], *self.shape[1::-1]
                )
            return
        for row in range(first_row, first_row + len(scenes)):
            if self._held[0] != (start := row - row % self._chunk):
                rows = self._replayer.demos.read("img", start, start + self._chunk)
                self._held = (
                    start,
                    (rows * 255 if rows.max() <= 1 else rows).round().astype(np.uint8),
                )
            yield self._held[1][row - start]


def export_lerobot(
    replayer: Replayer,
    path: PathLike,
    size: int | None,
    progress: Callable[[int], object],
    corners: bool = False,
) -> None:
    """Write a store as a LeRobot dataset.

    With `corners`, it has the block's corners and no pictures: a LeRobot policy asks its env for
    every feature that it was trained on, and no env gives both.
    """
    try:
        import pyarrow as arrow
        from pyarrow import parquet
    except ImportError as error:
        raise SetupError(
            "Exporting needs pyarrow, which LeRobot brings: run pip install pyarrow."
        ) from error

    def write(columns: Mapping[str, Any], file: Path, metadata: Any = None) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        arrays = {
            name: arrow.FixedSizeListArray.from_arrays(one.ravel(), one.shape[1])
            if getattr(one, "ndim", 1) > 1
            else one
            for name, one in columns.items()
        }
        parquet.write_table(arrow.table(arrays, metadata=metadata), file)

    demos, settings = replayer.demos, replayer.settings
    if not len(demos):
        raise DataError(f"{demos.path} holds no episodes yet. Record some first.")
    frames = None if corners else _Frames(replayer, size)
    statistics = Statistics()
    is_one_shape = not any(
        one.name == "block_shape" for one in replayer.simulation.options.variations
    )
    if corners and not is_one_shape:
        raise DataError(f"The shapes of {demos.path} vary, and so their corners. Export pictures.")
    shape = f"{settings.get('block_shape', 'T')}-shaped " if is_one_shape else ""
    task, episodes = f"Push the {shape}block onto the {shape}target.", []
    starts = demos.episode_ends - demos.lengths
    files = np.unique(starts // _FRAMES_PER_FILE, return_inverse=True)[1]
    with atomic_folder(path) as draft:
        for number in range(files[-1] + 1):
            place = dict(
                zip(("chunk_index", "file_index"), divmod(number, _FILES_PER_CHUNK), strict=True)
            )
            video, parts = draft / _VIDEO_PATH.format(video_key=IMAGE, **place), []
            indexes = np.flatnonzero(files == number).tolist()
            with contextlib.ExitStack() as stack:
                if frames:
                    add_frame = stack.enter_context(_video(video))
                for index in indexes:
                    columns, scenes = _columns(replayer, index, corners)
                    for frame in frames.of(scenes, int(starts[index])) if frames else ():
                        add_frame(frame)
                        statistics.add_frame(frame)
                    parts.append(columns)
                    episodes.append(
                        _episode_row(
                            index, starts[index], starts[indexes[0]], len(scenes), place, task
                        )
                        | statistics.end_episode(columns)
                    )
                    progress(len(scenes))
            write(
                {name: np.concatenate([one[name] for one in parts]) for name in columns},
                draft / _DATA_PATH.format(**place),
            )
        write(
            {
                name: [row[name] for row in episodes]
                for name in episodes[0]
                if frames or IMAGE not in name
            },
            draft / "meta/episodes/chunk-000/file-000.parquet",
        )
        # pandas takes the task's text for the table's index.
        as_pandas = {
            "index_columns": ["task"],
            "column_indexes": [],
            "columns": [
                _pandas_column("task_index", "int64", "int64"),
                _pandas_column("task", "unicode", "object"),
            ],
        }
        write(
            {"task_index": [0], "task": [task]},
            draft / "meta/tasks.parquet",
            {"pandas": json.dumps(as_pandas)},
        )
        info = _info(columns, frames.shape if frames else (), len(demos), demos.steps)
        for name, content in {"info": info, "stats": statistics.of_all()}.items():
            (draft / f"meta/{name}.json").write_text(json.dumps(content, indent=2) + "\n")


def _video(file: Path) -> contextlib.AbstractContextManager[Callable[[Array], None]]:
    file.parent.mkdir(parents=True, exist_ok=True)
    return video_writer(file, world.CONTROL_RATE, _KEYFRAME_INTERVAL)


def _pandas_column(name: str, kind: str, numpy_type: str) -> JsonObject:
    return {
        "name": name,
        "field_name": name,
        "pandas_type": kind,
        "numpy_type": numpy_type,
        "metadata": None,
    }


def _episode_row(
    index: int, start: int, file_start: int, length: int, place: Mapping[str, int], task: str
) -> JsonObject:
    return {
        "episode_index": index,
        "tasks": [task],
        "length": length,
        "dataset_from_index": int(start),
        "dataset_to_index": int(start) + length,
        **{
            f"{kind}/{name}": value
            for kind in ("data", f"videos/{IMAGE}")
            for name, value in place.items()
        },
        **{f"meta/episodes/{name}": 0 for name in place},
        f"videos/{IMAGE}/from_timestamp": (start - file_start) / world.CONTROL_RATE,
        f"videos/{IMAGE}/to_timestamp": (start - file_start + length) / world.CONTROL_RATE,
    }


def _info(
    columns: Mapping[str, Array], picture_shape: tuple[int, ...], episodes: int, steps: int
) -> JsonObject:
    features: JsonObject = {
        name: {
            "dtype": values.dtype.name,
            "shape": list(values.shape[1:] or [1]),
            "names": ["x", "y"] if values.shape[1:] == (2,) else None,
        }
        for name, values in columns.items()
    }
    if picture_shape:
        features[IMAGE] = {
            "dtype": "video",
            "shape": list(picture_shape),
            "names": ["height", "width", "channel"],
        }
    return {
        "codebase_version": "v3.0",
        "robot_type": None,
        "fps": world.CONTROL_RATE,
        "total_episodes": episodes,
        "total_frames": steps,
        "total_tasks": 1,
        "splits": {"train": f"0:{episodes}"},
        "chunks_size": _FILES_PER_CHUNK,
        "data_files_size_in_mb": 100,
        "video_files_size_in_mb": 200,
        "data_path": _DATA_PATH,
        "video_path": _VIDEO_PATH if picture_shape else None,
        "features": features,
    }
