"""Draws a store's states again: into a new store, or onto a contact sheet."""

import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from envcore import DataError
from envcore.toolkit.aliases import OptionMap
from envcore.toolkit.atomic import PathLike, atomic_folder
from envcore.toolkit.mosaic import tile
from envcore_pusht.data import layout
from envcore_pusht.data.inspection import other_arrays
from envcore_pusht.data.mark import Mark
from envcore_pusht.data.picture_check import PictureCheck, check_pictures
from envcore_pusht.data.reading import Demos
from envcore_pusht.data.replay import Replayer
from envcore_pusht.data.writing import create_store, open_for_writing
from envcore_pusht.engines.scene import SCENE
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import Options, require_side

_SHEET_ROWS, _SHEET_COLUMNS = 8, 8
_COPIED_CHUNKS = 16  # at a time


def faithful_replayer(
    demos: Demos, options: OptionMap | None, force: bool
) -> tuple[Replayer, PictureCheck | None]:
    """Make a replayer that draws as the store's own frames were drawn.

    If our pictures do not match them, that is an error, unless `force` is set.
    """
    check = check_pictures(demos, options)
    if check and check.doubt and not force:
        raise DataError(
            f"Cannot reproduce the pictures of {demos.path}: {check} To draw them all the same, "
            "add --force."
        )
    found = {"pygame_version": check.pygame_version} if check else {}
    return Replayer(demos, {**found, **(options or {})}), check


def scenes_in_order(replayer: Replayer, count: int) -> Iterator[Array]:
    """Yield the scene of every row of a store, `count` at a time, in one reused array."""
    held, filled = np.empty(count, SCENE), 0
    for index in range(len(replayer.demos)):
        scenes = replayer.stored_scenes(index)
        while len(scenes):
            taken, scenes = scenes[: count - filled], scenes[count - filled :]
            held[filled : filled + len(taken)] = taken
            if not (filled := (filled + len(taken)) % count):
                yield held
    if filled:
        yield held[:filled]


def rerender(
    demos: Demos,
    path: PathLike,
    size: int,
    progress: Callable[[int], object],
    replayer: Replayer | None = None,
) -> None:
    """Write a copy with new images, one chunk at a time."""
    size, store = require_side("size", size), demos.store
    replayer = replayer or faithful_replayer(demos, None, force=False)[0]
    shapes = {**demos.shapes, "img": (size, size, 3)}
    sources = {name: store.array(layout.key_of(name)) for name in (*shapes, "episode_ends")}
    types = {name: array.dtype.str for name, array in sources.items() if array is not None}
    mark = dataclasses.replace(
        demos.mark or Mark(unseeded_episodes=len(demos)),
        options={"pygame_version": Options.pygame_version, **replayer.settings},
        types=types,
        whole_episodes=None,
    )
    with atomic_folder(path) as draft:
        attributes = {**demos.attributes, layout.ATTRIBUTE: mark.to_json()}
        arrays = create_store(draft, shapes, attributes, demos.steps, len(demos), types)
        _copy_the_rest(demos, draft)
        arrays.pop("episode_ends")[:] = demos.episode_ends
        images, start = arrays.pop("img"), 0
        for name, array in arrays.items():
            rows = array.chunks[0] * _COPIED_CHUNKS
            for first in range(0, demos.steps, rows):
                array[first : first + rows] = demos.read(name, first, first + rows)
        for scenes in scenes_in_order(replayer, images.chunks[0]):
            images[start : (start := start + len(scenes))] = replayer.draw(scenes, size, size)
            progress(len(scenes))


def _copy_the_rest(demos: Demos, folder: Path) -> None:
    """Copy the arrays and groups that are outside Push-T's layout, and every attribute."""
    store, group, others = demos.store, open_for_writing(folder), other_arrays(demos)
    for name, is_array in store.nodes().items():
        if name in others and store.is_format_2:  # as files, so that nothing need be decoded
            for file in store.files.under(name):
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                (folder / file).write_bytes(store.files[file])
            continue
        if name in others:
            source = store.array(name, numeric=False)
            copy = group.create_array(
                name, shape=source.shape, dtype=source.dtype, chunks=source.chunks
            )
            size = source.chunks[0] if source.ndim else 0
            for rows in (
                [slice(at, at + size) for at in range(0, source.shape[0], size)] if size else [...]
            ):
                copy[rows] = source[rows]
        node = group[name] if is_array else group.require_group(name)
        node.update_attributes(store.attributes(name))


def contact_sheet(demos: Demos, replayer: Replayer | None = None) -> Array:
    """Draw evenly spaced episodes, one per row, each from its start to its end."""
    replayer = replayer or Replayer(demos)
    frames: list[Array] = []
    for index in np.unique(
        np.linspace(0, len(demos) - 1, _SHEET_ROWS).round().astype(int)
    ).tolist():
        scenes = replayer.stored_scenes(index)
        steps = np.linspace(0, len(scenes) - 1, _SHEET_COLUMNS).round().astype(int)
        frames.extend(replayer.draw(scenes[steps], layout.IMAGE_SIZE, layout.IMAGE_SIZE))
    return tile(frames, _SHEET_COLUMNS)
