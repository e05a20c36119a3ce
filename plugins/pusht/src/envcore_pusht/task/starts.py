"""Start states: agent x, y, block x, y, angle."""

import math

import numpy as np

from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array

LARGEST_ORIGINAL_SEED = 2**32 - 1


def original_start(generator: np.random.RandomState, seed: int) -> tuple[float, ...]:
    """Draw the original's start for a seed. `generator` is reseeded: a new one would be slow."""
    generator.seed(seed)
    agent, block = world.AGENT_START_RANGE, world.BLOCK_START_RANGE
    positions = [generator.randint(*bounds) for bounds in (agent, agent, block, block)]
    return (*positions, generator.randn() * 2 * math.pi - math.pi)


def from_goal_frame(local: Array, goals: Array) -> Array:
    """Convert starts to world coordinates.

    The block is given in the goal's frame, and the agent in the block's.
    """
    block = _to_world(local[:, 2:4], goals[:, :2], goals[:, 2])
    turn = goals[:, 2] + local[:, 4]
    angle = np.arctan2(np.sin(turn), np.cos(turn))
    return np.column_stack([_to_world(local[:, :2], block, angle), block, angle])


def _to_world(points: Array, origins: Array, angles: Array) -> Array:
    (x, y), cos, sin = points.T, np.cos(angles), np.sin(angles)
    placed: Array = np.column_stack([x * cos - y * sin, x * sin + y * cos]) + origins
    return placed


def as_placed(start: tuple[float, ...], legacy: bool, cog: tuple[float, float]) -> Array:
    """Compute the first observation of a start. With `legacy`, turning the block also moves it."""
    agent_x, agent_y, x, y, angle = start
    turned = _to_world(np.array([cog]), np.zeros(2), np.array([angle]))[0]
    block = np.add((x, y), np.subtract(cog, turned) if legacy else 0.0)
    return np.array([agent_x, agent_y, *block, angle % math.tau])
