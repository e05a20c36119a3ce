"""Draws a store's states again: into a new store, or onto a contact sheet."""

from collections.abc import Callable

import numpy as np

from envcore.toolkit.atomic import PathLike, atomic_folder
from envcore.toolkit.mosaic import tile
from envcore_pusht.data import layout
from envcore_pusht.data.reading import Demos
from envcore_pusht.data.writing import create_store, new_mark
from envcore_pusht.shells.vector import PushTVectorEnv
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import require_side

_SHEET_ROWS, _SHEET_COLUMNS = 8, 8
_COPIED_CHUNKS = 16  # at a time


def draw_states(states: Array, size: int) -> Array:
    envs = PushTVectorEnv(len(states), obs_type="pixels", obs_size=size)
    images: Array = envs.reset(options={"reset_to_state": states})[0]
    return images


def rerender(demos: Demos, path: PathLike, size: int, progress: Callable[[int], object]) -> None:
    """Write a copy with new images, one chunk at a time."""
    size = require_side("size", size)
    shapes = {**demos.shapes, "img": (size, size, 3)}
    attributes = {**demos.attributes, layout.ATTRIBUTE: new_mark(demos.source, demos.first_seed)}
    with atomic_folder(path) as draft:
        arrays = create_store(draft, shapes, attributes, demos.steps, len(demos))
        arrays.pop("episode_ends")[:] = demos.episode_ends
        for name, array in arrays.items():
            rows = array.chunks[0] * (1 if name == "img" else _COPIED_CHUNKS)
            for start in range(0, demos.steps, rows):
                stop = min(start + rows, demos.steps)
                if name == "img":
                    array[start:stop] = draw_states(demos.read("state", start, stop), size)
                    progress(stop - start)
                else:
                    array[start:stop] = demos.read(name, start, stop)


def contact_sheet(demos: Demos) -> Array:
    """Evenly spaced episodes, one per row, each from its start to its end."""
    frames: list[Array] = []
    for index in np.unique(np.linspace(0, len(demos) - 1, _SHEET_ROWS).round().astype(int)):
        states = demos[index].state
        steps = np.linspace(0, len(states) - 1, _SHEET_COLUMNS).round().astype(int)
        frames.extend(draw_states(states[steps], layout.IMAGE_SIZE))
    return tile(frames, _SHEET_COLUMNS)
