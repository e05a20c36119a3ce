"""The methods that the single env and the batch have in common."""

from typing import Any

from envcore import OptionError, ResetNeededError
from envcore.toolkit.mosaic import MOST_TILES, tile
from envcore.toolkit.window import Window
from envcore_pusht.simulation.episodes import Simulation
from envcore_pusht.simulation.snapshot import Snapshot
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.full_install import require_libraries
from envcore_pusht.task.options import RENDER_MODES, Options

METADATA = {"render_modes": list(RENDER_MODES), "render_fps": world.CONTROL_RATE}


class PushTShell:
    simulation: Simulation
    render_mode: str | None
    _window: Window | None = None

    @property
    def options(self) -> Options:
        return self.simulation.options

    @property
    def window(self) -> Window:
        if self._window is None:
            require_libraries("A window", "pygame")
            self._window = Window("Push-T", world.CONTROL_RATE)
        return self._window

    def _open(self, options: Options, num_envs: int) -> None:
        if options.render_mode == "human":
            require_libraries("A window", "pygame")
        self.simulation, self.render_mode = Simulation(options, num_envs), options.render_mode

    def set_task_goal(self, pose: Any) -> None:
        """Move the goal to (x, y, angle), until changed. A batch takes a row per env."""
        self.simulation.set_goal(pose)

    def get_state(self) -> Snapshot:
        self._require_episode()
        return self.simulation.save()

    def set_state(self, state: Snapshot) -> None:
        """Continue from a snapshot. A snapshot of one env goes to every env of a batch."""
        self.simulation.restore(state)

    def draw(
        self, size: int | None = None, keypoints: bool = False, count: int | None = None
    ) -> Array:
        """A frame for each of the first `count` envs, whatever the render mode."""
        self._require_episode()
        rows = self.simulation.everyone[:count]
        return self.simulation.observer.frames(rows, (size, size) if size else None, keypoints)

    def show(self) -> None:
        """Update the window, at real-time speed."""
        count = min(len(self.simulation.everyone), MOST_TILES)
        size = world.ARENA if count == 1 else world.ARENA // 2
        self.window.show(tile(list(self.draw(size, count=count))))

    def _require_episode(self) -> None:
        if not self.simulation.started:
            raise ResetNeededError("Call reset() first.")

    def _close_window(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_window": None}


def pusht_of(env: Any, user: str) -> PushTShell:
    """The Push-T env or native batch under some wrappers."""
    if not isinstance(env.unwrapped, PushTShell):
        raise OptionError(f"{user} needs a Push-T env or Push-T's own batch, not {env}.")
    return env.unwrapped
