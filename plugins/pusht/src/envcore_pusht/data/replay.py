"""Runs a store's episodes again, and compares the result with its states."""

import time
from dataclasses import dataclass

import numpy as np

from envcore import DataError
from envcore.toolkit.aliases import OptionMap
from envcore.toolkit.mosaic import MOST_TILES, tile
from envcore.toolkit.video import AddFrame
from envcore_pusht.data.mark import checked_settings
from envcore_pusht.data.reading import TOLERANCE, Demos, gaps
from envcore_pusht.engines.scene import SCENE
from envcore_pusht.simulation.episodes import Simulation
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import Options

_STATE = ("agent_x", "agent_y", "block_x", "block_y", "angle")


def states_of(scenes: Array) -> Array:
    """Read each scene's state: agent x, y, block x, y, angle."""
    return np.column_stack([scenes[name] for name in _STATE])


class Replayer:
    """Runs a store's episodes. `settings` are the store's, overridden by the user's."""

    def __init__(
        self, demos: Demos, given: OptionMap | None = None, engine: str = "compiled"
    ) -> None:
        self.demos = demos
        for name in demos.unusable_settings.keys() - set(given or ()):
            raise DataError(
                f"{demos.path} states a setting that cannot be: {demos.unusable_settings[name]} "
                f"Give the true one, as --option {name}=VALUE."
            )
        self.settings = checked_settings({**demos.settings, **(given or {})})
        self.simulation = Simulation(Options(engine=engine, **self.settings), 1)

    def order(self, index: int) -> bool | None:
        """Return the value of `legacy` that gives an episode's start, or `None` if neither does."""
        return self.demos.order_of_start(index, self.settings)

    def run(self, index: int) -> Array:
        """Replay an episode, and return its scenes: before each action, and after the last."""
        episode, simulation, order = self.demos[index], self.simulation, self.order(index)
        start = {"reset_to_state": episode.state[0]} if order is None else {}
        simulation.reset(simulation.everyone, [self.demos.first_seed + index], start, bool(order))
        simulation.require_room_to_look_ahead(len(episode), 1)
        scenes, actions = (
            np.empty(len(episode) + 1, SCENE),
            episode.action[:, None].astype(float, "C"),
        )
        scenes[:1], scenes[1:] = (
            simulation.scenes,
            simulation.engine.look_ahead(simulation.everyone, actions)[:, 0],
        )
        return scenes

    def stored_scenes(self, index: int) -> Array:
        """Return a scene for each row of an episode.

        It is the replay's, with its contacts, where that matches the stored state, and else that
        state.
        """
        scenes, states = self.run(index)[:-1], self.demos[index].state.astype(float)
        if len(astray := np.flatnonzero(gaps(states_of(scenes), states) > TOLERANCE)):
            placed = scenes[astray]
            placed["legacy"] = False
            engine = type(self.simulation.engine)(self.simulation.options, placed)
            engine.place(np.arange(len(astray)), np.pad(states[astray], ((0, 0), (0, 2))))
            engine.score(np.arange(len(astray)))
            scenes[astray] = placed
        return scenes

    def draw(self, scenes: Array, width: int, height: int) -> Array:
        """Draw some scenes with the store's settings."""
        scenes = np.ascontiguousarray(scenes)
        return self.simulation.engine.draw(scenes, np.arange(len(scenes)), width, height)


@dataclass(frozen=True)
class Replay:
    """Per episode: the largest distance from a stored position, the best coverage and reward.

    `orders` has `legacy` for those that started from their seed, and `None` for the others.
    """

    errors: Array
    coverages: Array
    steps_per_second: float
    scores: Array
    orders: list[bool | None]

    @property
    def followed(self) -> Array:
        """A mask of the episodes whose replay matches the stored positions."""
        return self.errors <= TOLERANCE


def replay(
    demos: Demos,
    engine: str = "compiled",
    add_frame: AddFrame | None = None,
    options: OptionMap | None = None,
) -> Replay:
    """Replay every episode of a store. `add_frame` is given a mosaic of the first ones."""
    if not len(demos):
        raise DataError(f"{demos.path} holds no episodes yet. Record some first.")
    replayer = Replayer(demos, options, engine)
    replayer.run(0)  # loads the kernels, which is not to be timed
    results, filmed, began = [], [], time.perf_counter()
    for index in range(len(demos)):
        scenes = replayer.run(index)
        error, last = gaps(states_of(scenes[:-1]), demos[index].state).max(), scenes[-1]
        results.append(
            (error, last["max_coverage"], last["max_coverage"] / last["success_threshold"])
        )
        if add_frame is not None and index < MOST_TILES:
            filmed.append(scenes)
    speed = demos.steps / (time.perf_counter() - began)
    for step in range(max(map(len, filmed), default=1) - 1):
        shown = np.empty(len(filmed), SCENE)
        shown[:] = [scenes[min(step, len(scenes) - 1)] for scenes in filmed]
        observer = replayer.simulation.observer.of_trace(shown[None])
        assert add_frame is not None
        add_frame(tile(list(observer.frames(np.arange(len(shown))))))
    errors, coverages, rewards = np.transpose(results)
    orders = [replayer.order(index) for index in range(len(demos))]
    return Replay(errors, coverages, speed, np.minimum(rewards, 1.0), orders)
