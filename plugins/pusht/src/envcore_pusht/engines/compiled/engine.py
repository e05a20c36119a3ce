"""The compiled kernels behind the engine interface."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from envcore import DataError
from envcore_pusht.engines.columns import from_columns, to_columns
from envcore_pusht.engines.compiled import lanes, physics
from envcore_pusht.engines.compiled.layout import AGENT, BODY, MOST_PARTNERS, MOVERS, SHAPES, WORK
from envcore_pusht.engines.compiled.pictures import draw_scenes
from envcore_pusht.engines.jit import for_types_of
from envcore_pusht.engines.scene import SCENE, copies_of
from envcore_pusht.engines.threads import share
from envcore_pusht.engines.wide import aligned_record
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import Options

_LEAST_FOR_LANES = 12
_LEAST_STEPS_PER_THREAD = 192
_NO_TRACE, _NO_ACTIONS = np.empty((0, 0), SCENE), np.empty((0, 0, 2))


def _stepper(rows: Array) -> Callable[..., None]:
    return physics.advance if len(rows) < _LEAST_FOR_LANES else lanes.advance


def _copy_of(work: Array) -> Array:
    other = aligned_record(WORK)
    other.view(np.uint8)[:] = work.view(np.uint8)  # far faster than by field
    return other


class CompiledEngine:
    """The engine that runs our own kernels. `Engine` describes its methods."""

    bytes_per_env: ClassVar[int] = BODY.itemsize

    def __init__(self, options: Options, scenes: Array) -> None:
        self._options, self._scenes = options, scenes
        self._bodies = np.zeros(len(scenes), BODY)
        self._threads = options.threads
        self._work = work = aligned_record(WORK)
        self._spare_work: list[Array] = []
        work["goal_turn"] = np.nan
        work["velocity_kept"] = (options.damping or 0.0) ** world.DT
        work["relative_actions"], work["solid_walls"] = (
            options.relative_actions,
            options.solid_walls,
        )

    def place(self, rows: Array, starts: Array, afresh: bool = True) -> None:
        """Put envs at their starts. Unless `afresh`, they keep their overlaps and impulses."""
        scenes, bodies = self._scenes, self._bodies

        def place_part(part: slice, work: Array) -> None:
            physics.place(scenes, bodies, rows[part], starts[part], work, afresh)
            physics.advance(scenes, bodies, rows[part], _NO_ACTIONS, work, _NO_TRACE)

        self._share(place_part, len(rows), _LEAST_STEPS_PER_THREAD)

    def score(self, rows: Array) -> None:
        physics.score(self._scenes, self._bodies, rows, self._work)

    def advance(self, rows: Array, actions: Array) -> None:
        def advance_part(part: slice, work: Array) -> None:
            _stepper(rows)(self._scenes, self._bodies, rows[part], actions[None], work, _NO_TRACE)

        self._share(advance_part, len(rows), _LEAST_STEPS_PER_THREAD)

    def advance_alone(self, x: float, y: float) -> None:
        action, step = self._lone_step
        action[0], action[1] = x, y
        step()

    @functools.cached_property
    def _lone_step(self) -> tuple[Any, Callable[[], None]]:
        """The action buffer and the bound kernel of a single env.

        They are made once, since preparing the arguments would cost more than the physics.
        """
        actions = np.empty((1, 1, 2))
        arguments = self._scenes, self._bodies, np.arange(1), actions, self._work, _NO_TRACE
        step = functools.partial(for_types_of(physics.advance, *arguments), *arguments)
        return actions[0, 0].data, step

    def look_ahead(self, sources: Array, actions: Array, absolute: bool = False) -> Array:
        """Step copies of envs. With `absolute` the actions are targets, whatever the env takes."""
        trace = np.empty(actions.shape[:2], SCENE)
        scenes, bodies = copies_of(self._scenes, sources), copies_of(self._bodies, sources)
        rows = np.arange(len(sources))

        def advance_part(part: slice, work: Array) -> None:
            if absolute:
                work = _copy_of(work)
                work["relative_actions"] = False
            _stepper(rows)(scenes, bodies, rows[part], actions, work, trace)

        least = max(_LEAST_STEPS_PER_THREAD // max(len(actions), 1), 32)
        # Never the env's own scratch space: several of a user's threads may look ahead at once.
        job = functools.partial(self._with_spare_work, advance_part)
        if self._threads == 1 or len(rows) < 2 * least:
            job(slice(None))
        else:
            share(job, len(rows), self._threads, least)
        return trace

    def _share(self, job: Callable[[slice, Array], None], count: int, least_each: int) -> None:
        """Split a job among threads, giving each piece scratch space of its own."""
        if self._threads == 1 or count < 2 * least_each:
            job(slice(None), self._work)
        else:
            share(functools.partial(self._with_spare_work, job), count, self._threads, least_each)

    def _with_spare_work(self, job: Callable[[slice, Array], None], part: slice) -> None:
        try:
            work = self._spare_work.pop()
        except IndexError:
            work = _copy_of(self._work)
        job(part, work)
        self._spare_work.append(work)

    def draw(self, scenes: Array, rows: Array, width: int, height: int) -> Array:
        return draw_scenes(self._options, scenes, rows, width, height)

    def records(self) -> list[Array]:
        """Return all that a step reads and writes, as live words with a row per env."""
        parts = (self._scenes, self._bodies)
        return [part.view(np.uint32).reshape(len(part), -1) for part in parts]

    def save(self) -> dict[str, Array]:
        return to_columns(self._bodies, "body")

    def restore(self, arrays: Mapping[str, Array], scenes: Array, sources: Array) -> None:
        bodies = from_columns(arrays, "body", BODY)
        if not _indexes_are_sound(bodies, scenes["part_count"]):
            raise DataError("The snapshot's contact tables are damaged. Take it again.")
        np.take(bodies, sources, out=self._bodies)
        np.take(scenes, sources, out=self._scenes)


def _indexes_are_sound(bodies: Array, part_counts: Array) -> bool:
    """Return whether every index in a snapshot is in range. Kernels do not check bounds."""
    counts, partners = bodies["partner_count"], bodies["partners"]
    places, last = np.arange(MOVERS), part_counts[:, None]
    of_parts, of_agent = partners[:, :AGENT], partners[:, AGENT]
    sound = np.concatenate(
        [(of_parts >= AGENT) & (of_parts < SHAPES), ((of_agent >= 0) & (of_agent < last))[:, None]],
        axis=1,
    )
    unused = np.arange(MOST_PARTNERS) >= counts[..., None]
    order = np.sort(np.where(places <= last, bodies["order"], AGENT))
    return bool(
        (order == np.where(places < last, places, AGENT)).all()
        and ((counts >= 0) & (counts <= MOST_PARTNERS)).all()
        and (sound | unused).all()
    )
