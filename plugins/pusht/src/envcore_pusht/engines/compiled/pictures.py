"""Pictures of many scenes, on several threads."""

import functools

import numpy as np

from envcore_pusht.engines.compiled.raster import Rasteriser
from envcore_pusht.engines.threads import share
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import Options

_LEAST_PICTURES_PER_THREAD = 8

_rasteriser = functools.lru_cache(maxsize=8)(Rasteriser)


def draw_scenes(options: Options, scenes: Array, rows: Array, width: int, height: int) -> Array:
    rasteriser = _rasteriser(width, height, options.pygame_version)
    look = (options.show_goal, options.reaches_goal_state)
    images = np.empty((len(rows), height, width, 3), np.uint8)

    def draw_part(part: slice) -> None:
        rasteriser.draw(scenes, rows[part], look, images[part])

    threads = options.threads if len(rows) > _LEAST_PICTURES_PER_THREAD else 1
    share(draw_part, len(rows), threads, _LEAST_PICTURES_PER_THREAD)
    return images
