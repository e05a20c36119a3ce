"""What an engine does. It keeps the physics, and writes what can be seen into the scenes."""

from collections.abc import Mapping
from typing import ClassVar, Protocol

from envcore_pusht.task.array_types import Array
from envcore_pusht.task.full_install import require_libraries
from envcore_pusht.task.options import Options


class Engine(Protocol):
    """`rows` are indexes of envs."""

    bytes_per_env: ClassVar[int]

    def __init__(self, options: Options, scenes: Array) -> None: ...

    def place(self, rows: Array, starts: Array) -> None:
        """Build each env's world at its start, and run one physics step.

        A start is the agent's position, the block's pose, and the agent's velocity.
        """

    def score(self, rows: Array) -> None:
        """Measure coverage, after a new start or goal."""

    def advance(self, rows: Array, actions: Array) -> None:
        """Take and score one step. `actions` has a row for every env of the batch."""

    def advance_alone(self, x: float, y: float) -> None:
        """The same for a lone env."""

    def look_ahead(self, sources: Array, actions: Array) -> Array:
        """The scenes after each step, if copy i of env `sources[i]` took `actions[:, i]`."""

    def draw(self, scenes: Array, rows: Array, width: int, height: int) -> Array:
        """Pictures of any scenes, be they the envs' own or not."""

    def save(self) -> dict[str, Array]: ...

    def restore(self, arrays: Mapping[str, Array], scenes: Array, sources: Array) -> None:
        """Give env i the saved scene and state of env `sources[i]`, or raise and change nothing."""


def engine_class(name: str) -> type[Engine]:
    """Imported on demand, so that the compiled engine loads no pymunk, pygame or OpenCV."""
    if name == "pymunk":
        require_libraries('engine="pymunk"', "pymunk", "shapely", "pygame", "cv2")
        from envcore_pusht.engines.reference.engine import PymunkEngine

        return PymunkEngine
    from envcore_pusht.engines.compiled.engine import CompiledEngine

    return CompiledEngine
