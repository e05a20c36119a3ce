"""The compiled kernels behind the engine interface."""

import functools
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from envcore import DataError
from envcore_pusht.engines.columns import from_columns, to_columns
from envcore_pusht.engines.compiled import physics
from envcore_pusht.engines.compiled.layout import (
    AGENT,
    BODY,
    MOST_CONTACTS,
    MOST_PARTNERS,
    SHAPES,
    WORK,
)
from envcore_pusht.engines.compiled.raster import Rasteriser
from envcore_pusht.engines.threads import share
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import Options

_LEAST_STEPS_PER_THREAD = 192
_LEAST_PICTURES_PER_THREAD = 8

_rasteriser = functools.lru_cache(maxsize=8)(Rasteriser)


class CompiledEngine:
    bytes_per_env: ClassVar[int] = BODY.itemsize

    def __init__(self, options: Options, scenes: Array) -> None:
        self._scenes = scenes
        self._bodies = np.zeros(len(scenes), BODY)
        self._threads = options.threads
        self._work = work = np.zeros(1, WORK)
        work["cog_x"], work["cog_y"] = options.block_cog or world.BLOCK_COG
        work["velocity_kept"] = (options.damping or 0.0) ** world.DT
        work["legacy"], work["solid_walls"] = options.legacy, options.solid_walls

    def place(self, rows: Array, starts: Array) -> None:
        physics.place(self._scenes, self._bodies, rows, starts, self._work)

    def score(self, rows: Array) -> None:
        physics.score(self._scenes, self._bodies, rows)

    def advance(self, rows: Array, actions: Array) -> None:
        if len(rows) < _LEAST_STEPS_PER_THREAD or self._threads == 1:
            physics.advance(self._scenes, self._bodies, rows, actions, self._work)
            return

        def advance_part(part: slice) -> None:
            work = self._work.view(np.uint8).copy().view(WORK)  # far faster than by field
            physics.advance(self._scenes, self._bodies, rows[part], actions, work)

        share(advance_part, len(rows), self._threads, _LEAST_STEPS_PER_THREAD)

    def draw(self, rows: Array, width: int, height: int) -> Array:
        rasteriser = _rasteriser(width, height)
        images = np.empty((len(rows), height, width, 3), np.uint8)

        def draw_part(part: slice) -> None:
            rasteriser.draw(self._scenes, self._bodies, rows[part], images[part])

        share(draw_part, len(rows), self._threads, _LEAST_PICTURES_PER_THREAD)
        return images

    def save(self) -> dict[str, Array]:
        return to_columns(self._bodies, "body")

    def restore(self, arrays: Mapping[str, Array], sources: Array) -> None:
        bodies = from_columns(arrays, "body", BODY)
        if not _indexes_are_sound(bodies):
            raise DataError("The snapshot's contact tables are damaged. Take it again.")
        np.take(bodies, sources, out=self._bodies)


def _indexes_are_sound(bodies: Array) -> bool:
    """Kernels do not check bounds, so what they use as indexes is checked on the way in."""
    counts, partners = bodies["partner_count"], bodies["partners"]
    of_parts, of_agent = partners[:, :AGENT], partners[:, AGENT]
    sound = np.concatenate(
        [
            (of_parts >= AGENT) & (of_parts < SHAPES),
            ((of_agent >= 0) & (of_agent < AGENT))[:, None],
        ],
        axis=1,
    )
    unused = np.arange(MOST_PARTNERS) >= counts[..., None]
    return bool(
        (np.sort(bodies["order"]) == np.arange(AGENT + 1)).all()
        and ((counts >= 0) & (counts <= MOST_PARTNERS)).all()
        and (sound | unused).all()
        and ((bodies["tick_count"] >= 0) & (bodies["tick_count"] <= MOST_CONTACTS)).all()
    )
