"""Replays a store's actions as one batch, and compares the result with its states."""

import math
import time
from dataclasses import dataclass

import numpy as np

from envcore import DataError
from envcore.toolkit.mosaic import MOST_TILES, tile
from envcore.toolkit.video import AddFrame
from envcore_pusht.data.reading import Demos
from envcore_pusht.shells.vector import PushTVectorEnv
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array

TOLERANCE = 0.001  # pixels; float32 storage alone accounts for a tenth of it


@dataclass(frozen=True)
class Replay:
    """Per episode: the largest distance from a stored position, and the best coverage."""

    errors: Array
    coverages: Array
    steps_per_second: float

    @property
    def followed(self) -> Array:
        return self.errors <= TOLERANCE

    @property
    def scores(self) -> Array:
        return np.minimum(self.coverages / world.SUCCESS_COVERAGE, 1.0)


def replay(demos: Demos, engine: str = "compiled", add_frame: AddFrame | None = None) -> Replay:
    if not len(demos):
        raise DataError(f"{demos.path} holds no episodes yet. Record some first.")
    arrays = demos.padded()
    envs = PushTVectorEnv(len(demos), engine=engine, legacy=True)
    simulation = envs.simulation
    envs.reset(seed=demos.first_seed)
    envs.step(np.zeros((len(demos), 2)))  # loads the kernels, which is not to be timed
    envs.reset(seed=demos.first_seed)
    errors, seconds = np.zeros(len(demos)), 0.0
    for step, running in enumerate(arrays["mask"].T):
        rows = np.flatnonzero(running)
        if add_frame and running[:MOST_TILES].any():
            add_frame(tile(list(envs.draw(count=MOST_TILES))))
        began = time.perf_counter()
        state, _, _ = simulation.observer.read(rows)
        simulation.step(rows, arrays["action"][:, step].astype(np.float64))
        seconds += time.perf_counter() - began
        gap = state - arrays["state"][rows, step]
        gap[:, 4] = (gap[:, 4] + math.pi) % math.tau - math.pi
        errors[rows] = np.maximum(errors[rows], np.abs(gap).max(axis=1))
    return Replay(errors, simulation.scenes["max_coverage"].copy(), demos.steps / seconds)
