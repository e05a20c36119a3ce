"""What an engine does. It keeps the physics, and writes what can be seen into the scenes."""

from collections.abc import Mapping
from typing import ClassVar, Protocol

from envcore_pusht.task.array_types import Array
from envcore_pusht.task.full_install import require_libraries
from envcore_pusht.task.options import Options


class Engine(Protocol):
    """The physics and drawing of a batch. In every method, `rows` are indexes of envs."""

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
        """Take and score one step of a batch of one, whose action is (x, y)."""

    def look_ahead(self, sources: Array, actions: Array) -> Array:
        """Step copies of envs, and return their scenes after each step.

        Copy i starts as env `sources[i]`, and takes `actions[:, i]`. The envs do not change.
        """

    def draw(self, scenes: Array, rows: Array, width: int, height: int) -> Array:
        """Draw the chosen rows of any array of scenes."""

    def save(self) -> dict[str, Array]:
        """Return the engine's own state, as named arrays with a row per env."""

    def restore(self, arrays: Mapping[str, Array], scenes: Array, sources: Array) -> None:
        """Give env i the saved scene and state of env `sources[i]`, or raise and change nothing."""


def engine_class(name: str) -> type[Engine]:
    """Import an engine by name, so that the compiled one loads no pymunk, pygame or OpenCV."""
    if name == "pymunk":
        require_libraries('engine="pymunk"', "pymunk", "shapely", "pygame", "cv2")
        from envcore_pusht.engines.reference.engine import PymunkEngine

        return PymunkEngine
    from envcore_pusht.engines.compiled.engine import CompiledEngine

    return CompiledEngine
