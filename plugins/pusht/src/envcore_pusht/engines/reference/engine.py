"""One pymunk space per env, behind the engine interface."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from envcore import DataError
from envcore_pusht.engines.reference import picture
from envcore_pusht.engines.reference.space import PushTSpace
from envcore_pusht.engines.scene import count_steps
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import Options


class PymunkEngine:
    bytes_per_env: ClassVar[int] = 250_000  # Chipmunk allocates its pools in blocks of 32 KB

    def __init__(self, options: Options, scenes: Array) -> None:
        self._options = options
        self._scenes = scenes
        self._spaces: dict[int, PushTSpace] = {}

    def place(self, rows: Array, starts: Array) -> None:
        for row, start in zip(rows.tolist(), starts.tolist(), strict=True):
            self._spaces[row] = PushTSpace(self._options, start)
            self._publish(row)

    def score(self, rows: Array) -> None:
        for row in rows.tolist():
            scene = self._scenes[row]
            scene["coverage"] = self._spaces[row].coverage(scene["goal"].tolist())

    def advance(self, rows: Array, actions: Array) -> None:
        targets = actions.clip(-world.COORDINATE_LIMIT, world.COORDINATE_LIMIT).tolist()
        for row in rows.tolist():
            self._spaces[row].step(tuple(targets[row]))
            self._scenes["target"][row] = targets[row]
            self._publish(row)
        self.score(rows)
        count_steps(self._scenes, rows)

    def _publish(self, row: int) -> None:
        scene, space = self._scenes[row], self._spaces[row]
        scene["agent_x"], scene["agent_y"] = space.agent.position
        scene["agent_vx"], scene["agent_vy"] = space.agent.velocity
        scene["block_x"], scene["block_y"] = space.block.position
        scene["angle"], scene["contact_points"] = space.block.angle, space.contact_points

    def draw(self, rows: Array, width: int, height: int) -> Array:
        images = np.empty((len(rows), height, width, 3), np.uint8)
        for image, row in zip(images, rows.tolist(), strict=True):
            goal = self._scenes["goal"][row].tolist()
            image[:] = picture.draw(self._spaces[row], goal, width, height)
        return images

    def save(self) -> dict[str, Array]:
        """pymunk hides bias velocities and its tree, so keep what replays the episode."""
        spaces = [self._spaces[row] for row in range(len(self._scenes))]
        lengths = np.array([len(space.targets) for space in spaces])
        targets = np.zeros((len(spaces), lengths.max(), 2))
        for padded, space in zip(targets, spaces, strict=True):
            padded[: len(space.targets)] = np.reshape(space.targets, (-1, 2))
        starts = np.array([space.start for space in spaces])
        return {"replay.start": starts, "replay.length": lengths, "replay.targets": targets}

    def restore(self, arrays: Mapping[str, Array], sources: Array) -> None:
        spaces = {}
        try:
            for row, source in enumerate(sources):
                spaces[row] = PushTSpace(self._options, arrays["replay.start"][source].tolist())
                for x, y in arrays["replay.targets"][source, : arrays["replay.length"][source]]:
                    spaces[row].step((float(x), float(y)))
        except (KeyError, IndexError, ValueError) as error:
            raise DataError(
                f"The snapshot's replay is damaged ({error}). Take it again."
            ) from error
        self._spaces = spaces
