"""The methods that the single env and the batch have in common."""

import dataclasses
import warnings
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from envcore import ActionError, OptionError, ResetNeededError
from envcore.actions import checked_action
from envcore.toolkit.aliases import Action, Observation, Unchecked
from envcore.toolkit.mosaic import MOST_TILES, tile
from envcore.toolkit.trees import map_leaves
from envcore.toolkit.window import Window
from envcore_pusht.simulation.episodes import Simulation
from envcore_pusht.simulation.snapshot import Snapshot
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.full_install import require_libraries
from envcore_pusht.task.options import RENDER_MODES, Options, no_threshold_error

METADATA = {"render_modes": list(RENDER_MODES), "render_fps": world.CONTROL_RATE}


class _Assignable:
    """An attribute that gym-pusht's users assign. A batch's has a row per env."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, shell: "PushTShell | None", owner: type | None = None) -> Any:
        if shell is None:
            return self
        values = shell.simulation.scenes["goal" if self._name == "goal_pose" else self._name].copy()
        values.flags.writeable = False  # so that a change in place fails, and is not lost
        return values if isinstance(shell, VectorEnv) else values[0]

    def __set__(self, shell: "PushTShell", value: Unchecked) -> None:
        simulation = shell.simulation
        if self._name == "goal_pose":
            simulation.set_goal(value, lasting=False)
        elif self._name == "success_threshold" and shell.options.reaches_goal_state:
            raise no_threshold_error()
        else:
            values = simulation.traits.checked({self._name: value})
            simulation.traits.assign(simulation.everyone, values)


class _Fixed:
    """An option as an attribute, which can be read. Assigning it would have no effect."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, shell: "PushTShell | None", owner: type | None = None) -> Any:
        return self if shell is None else getattr(shell.options, self._name)

    def __set__(self, shell: "PushTShell", value: Unchecked) -> None:
        raise OptionError(f"{self._name} cannot be assigned. Give it when you make the env.")


class PushTShell:
    """The base of Push-T's single env and of its batch."""

    success_threshold = _Assignable()
    goal_pose = _Assignable()  # until the next reset
    k_p = _Assignable()
    k_v = _Assignable()

    simulation: Simulation
    render_mode: str | None
    _window: Window | None = None

    @property
    def options(self) -> Options:
        """The checked options that the env was made with."""
        return self.simulation.options

    @property
    def window(self) -> Window:
        """The env's window, which is made on first use."""
        if self._window is None:
            require_libraries("A window", "pygame")
            self._window = Window("Push-T", world.CONTROL_RATE)
        return self._window

    def _open(self, options: Options, num_envs: int) -> None:
        if options.render_mode == "human":
            require_libraries("A window", "pygame")
        self.simulation, self.render_mode = Simulation(options, num_envs), options.render_mode

    def set_task_goal(self, pose: Unchecked) -> None:
        """Move the goal to (x, y, angle), until changed. A batch takes a row per env."""
        self.simulation.set_goal(pose)

    def get_state(self) -> Snapshot:
        """Take a snapshot, from which `set_state` continues bit for bit."""
        self._require_episode()
        return self.simulation.save()

    def set_state(self, state: Snapshot) -> None:
        """Continue from a snapshot. A snapshot of one env goes to every env of a batch.

        The snapshot's shape, gains and other traits hold until the next call of `reset`.
        """
        self.simulation.restore(state)
        if overridden := self.simulation.traits.overridden():
            warnings.warn(
                f"The snapshot overrides this env's {', '.join(overridden)}, until the next call "
                "of reset. To keep them, make the env with the snapshot's options.",
                stacklevel=2,
            )

    def rollout(self, actions: Action) -> tuple[Observation, Array, dict[str, Array]]:
        """Return what some steps would give, with no autoreset. The env stays as it is.

        Args:
            actions: Of shape (steps, envs, 2). On a single env, (steps, samples, 2): each sample
                is tried from its present state.

        Returns:
            The observations, the rewards, and the infos' values.

        Raises:
            ActionError: They are misshapen or not finite.
            BatchTooLargeError: The results cannot fit in memory.
        """
        self._require_episode()
        simulation, shape = self.simulation, _shape_of(actions)
        is_batch = isinstance(self, VectorEnv)
        if len(shape) != 3 or 0 in shape:
            each = len(simulation.everyone) if is_batch else "samples"
            raise ActionError(f"rollout takes actions of shape (steps, {each}, 2), not {shape}.")
        steps, count = shape[0], len(simulation.everyone) if is_batch else shape[1]
        simulation.require_room_to_look_ahead(steps, count)
        sources = simulation.everyone if is_batch else np.zeros(count, np.int64)
        trace = simulation.engine.look_ahead(sources, checked_action(actions, (steps, count, 2)))
        results = simulation.observer.of_trace(trace).read(np.arange(trace.size))
        stacked: tuple[Observation, Array, dict[str, Array]] = map_leaves(
            lambda flat: flat.reshape(steps, count, *flat.shape[1:]), results
        )
        return stacked

    def draw(
        self, size: int | None = None, keypoints: bool = False, count: int | None = None
    ) -> Array:
        """Draw a frame for each of the first `count` envs, whatever the render mode."""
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


for _option in dataclasses.fields(Options):
    if _option.name not in (*vars(PushTShell), "render_mode"):
        setattr(PushTShell, _option.name, _Fixed(_option.name))


def _shape_of(actions: Action) -> tuple[int, ...]:
    try:
        return tuple(np.shape(actions))
    except ValueError:  # ragged lists
        return ()


def pusht_of(env: Any, user: str) -> PushTShell:
    """Find the Push-T env or native batch under some wrappers. `user` names what needs it."""
    if not isinstance(env.unwrapped, PushTShell):
        raise OptionError(f"{user} needs a Push-T env or Push-T's own vector env, not {env}.")
    return env.unwrapped
