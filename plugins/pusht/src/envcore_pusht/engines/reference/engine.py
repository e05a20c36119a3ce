"""One pymunk space per env, behind the engine interface."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from envcore import DataError
from envcore_pusht.engines.columns import checked_column
from envcore_pusht.engines.reference import picture
from envcore_pusht.engines.reference.space import PushTSpace
from envcore_pusht.engines.scene import MOST_CONTACTS, SCENE, copies_of, count_steps
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record
from envcore_pusht.task.family import is_within_limits
from envcore_pusht.task.options import Options


class PymunkEngine:
    """The engine that runs one pymunk space per env. `Engine` describes its methods."""

    bytes_per_env: ClassVar[int] = 250_000  # Chipmunk allocates its pools in blocks of 32 KB

    def __init__(self, options: Options, scenes: Array) -> None:
        self._options = options
        self._scenes = scenes
        self._spaces: dict[int, PushTSpace] = {}

    def place(self, rows: Array, starts: Array) -> None:
        for row, start in zip(rows.tolist(), starts.tolist(), strict=True):
            self._spaces[row] = PushTSpace(self._options, start, self._scenes[row])
            _publish(self._spaces[row], self._scenes[row])

    def score(self, rows: Array) -> None:
        for row in rows.tolist():
            scene = self._scenes[row]
            scene["coverage"] = self._spaces[row].coverage(scene["goal"].tolist())

    def advance(self, rows: Array, actions: Array) -> None:
        for row in rows.tolist():
            self._step(self._spaces[row], self._scenes[row], actions[row].tolist())
        count_steps(self._scenes, rows)

    def _step(self, space: PushTSpace, scene: Record, action: list[float]) -> None:
        if self._options.relative_actions:
            action = [
                at + by * world.RELATIVE_REACH
                for at, by in zip(space.agent.position, action, strict=True)
            ]
        scene["target"] = np.clip(action, -world.COORDINATE_LIMIT, world.COORDINATE_LIMIT)
        x, y = scene["target"].tolist()
        space.step(x, y, float(scene["k_p"]), float(scene["k_v"]))
        _publish(space, scene)
        scene["coverage"] = space.coverage(scene["goal"].tolist())

    def advance_alone(self, x: float, y: float) -> None:
        self.advance(np.arange(1), np.array([[x, y]]))

    def look_ahead(self, sources: Array, actions: Array) -> Array:
        trace, scenes = np.empty(actions.shape[:2], SCENE), copies_of(self._scenes, sources)
        for copy, source in enumerate(sources.tolist()):
            own = self._spaces[source]
            space = self._replayed(scenes[copy], own.start, own.history)
            for step, action in enumerate(actions[:, copy].tolist()):
                self._step(space, scenes[copy], action)
                count_steps(scenes, np.array([copy]))
                trace[step, copy] = scenes[copy]
        return trace

    def _replayed(
        self, scene: Record, start: Sequence[float], history: Sequence[Sequence[float]]
    ) -> PushTSpace:
        space = PushTSpace(self._options, start, scene)
        for step in history:
            space.step(*step)
        return space

    def draw(self, scenes: Array, rows: Array, width: int, height: int) -> Array:
        if not picture.HAS_REFERENCE_PYGAME:
            from envcore_pusht.engines.compiled.pictures import draw_scenes

            return draw_scenes(self._options, scenes, rows, width, height)
        images = np.empty((len(rows), height, width, 3), np.uint8)
        for image, row in zip(images, rows.tolist(), strict=True):
            image[:] = picture.draw(self._options, scenes[row], width, height)
        return images

    def save(self) -> dict[str, Array]:
        """Return each env's start and actions, since pymunk hides part of its state."""
        spaces = [self._spaces[row] for row in range(len(self._scenes))]
        lengths = np.array([len(space.history) for space in spaces])
        steps = np.zeros((len(spaces), lengths.max(), 4))
        for padded, space in zip(steps, spaces, strict=True):
            padded[: len(space.history)] = np.reshape(space.history, (-1, 4))
        starts = np.array([space.start for space in spaces])
        return {"replay.start": starts, "replay.length": lengths, "replay.steps": steps}

    def restore(self, arrays: Mapping[str, Array], scenes: Array, sources: Array) -> None:
        starts = checked_column(arrays, "replay.start", (len(scenes), 7)).tolist()
        lengths = checked_column(arrays, "replay.length", (len(scenes),)).astype(int)
        steps = checked_column(arrays, "replay.steps", (len(scenes), None, 4))
        gains = steps[..., 2:]
        is_tame = is_within_limits("k_p", gains[..., 0]) and is_within_limits("k_v", gains[..., 1])
        if not is_tame or ((lengths < 0) | (lengths > steps.shape[1])).any():
            raise DataError("The snapshot's replay is damaged. Take it again.")
        self._spaces = {
            row: self._replayed(scenes[one], starts[one], steps[one, : lengths[one]].tolist())
            for row, one in enumerate(sources.tolist())
        }
        np.take(scenes, sources, out=self._scenes)
        for row, space in self._spaces.items():
            _publish_ticks(space, self._scenes[row])


def _publish(space: PushTSpace, scene: Record) -> None:
    """Copy what can be seen of a space into its scene."""
    scene["agent_x"], scene["agent_y"] = space.agent.position
    scene["agent_vx"], scene["agent_vy"] = space.agent.velocity
    scene["block_x"], scene["block_y"] = space.block.position
    scene["angle"], scene["contact_points"] = space.block.angle, space.contact_points
    _publish_ticks(space, scene)


def _publish_ticks(space: PushTSpace, scene: Record) -> None:
    ticks = space.ticks[:MOST_CONTACTS]
    scene["tick_count"] = len(ticks)
    for index, tick in enumerate(ticks):
        scene["ticks"][index] = np.ravel(picture.to_pixels(tick))
