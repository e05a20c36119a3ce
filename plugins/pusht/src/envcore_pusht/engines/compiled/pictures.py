"""Pictures of many scenes, on several threads."""

import functools
import math
import weakref
from collections import deque

import numpy as np

from envcore_pusht.engines.compiled.raster import Rasteriser
from envcore_pusht.engines.threads import share
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import Options

_LEAST_PICTURES_PER_THREAD = 16
_RECYCLED_BYTES = range(2**20, 2**28)

_rasteriser = functools.lru_cache(maxsize=8)(Rasteriser)
_dropped: deque[Array] = deque(maxlen=1)


def _new_images(*shape: int) -> Array:
    """Allocate pictures, reusing the memory of the last large array that nothing refers to.

    The system takes longer to hand out fresh memory than we take to draw in it.
    """
    if (size := math.prod(shape)) not in _RECYCLED_BYTES:
        return np.empty(shape, np.uint8)
    try:
        memory = _dropped.pop()
    except IndexError:
        memory = None
    if memory is None or len(memory) != size:
        memory = np.empty(size, np.uint8)
    # Through a memoryview, so that every view of the images keeps `flat` itself alive.
    flat = np.frombuffer(memory.data, np.uint8)
    weakref.finalize(flat, _dropped.append, memory)
    return flat.reshape(shape)


def draw_scenes(options: Options, scenes: Array, rows: Array, width: int, height: int) -> Array:
    """Draw the chosen rows of an array of scenes, as uint8 RGB pictures."""
    rasteriser = _rasteriser(width, height, options.pygame_version)
    look = (options.show_goal, options.reaches_goal_state)
    images = _new_images(len(rows), height, width, 3)

    def draw_part(part: slice) -> None:
        rasteriser.draw(scenes, rows[part], look, images[part])

    if len(rows) <= _LEAST_PICTURES_PER_THREAD:
        rasteriser.draw(scenes, rows, look, images)
    else:
        share(draw_part, len(rows), options.threads, _LEAST_PICTURES_PER_THREAD)
    return images
