"""The task of `pusht/PushTGoal-v0`: bring the agent and the block to a given state."""

import math

import numpy as np

from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array

_PROPRIO = [0, 1, 5, 6]


def as_goal(states: Array) -> Array:
    """Wrap the angles of some states into [0, 2π), as observations have them."""
    return np.column_stack([states[:, :4], states[:, 4] % math.tau, states[:, 5:]])


def judged(states: Array, goals: Array) -> tuple[dict[str, Array], Array, dict[str, Array]]:
    """Compare states with their goals. Return the observation, the reward and the added info."""
    gaps = states - goals
    turn = np.minimum(np.abs(gaps[:, 4]), math.tau - np.abs(gaps[:, 4]))
    is_near = np.linalg.norm(gaps[:, :4], axis=1) < world.GOAL_DISTANCE
    info = {
        "is_success": is_near & (turn < world.GOAL_ANGLE),
        "goal_state": goals,
        "goal_proprio": goals[:, _PROPRIO],
    }
    return {"proprio": states[:, _PROPRIO], "state": states}, -np.linalg.norm(gaps, axis=1), info
