"""Action and observation spaces."""

import math
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict

from envcore_pusht.task import world
from envcore_pusht.task.options import Options


def action_space(options: Options) -> Box:
    return Box(0, world.ARENA, (2,), np.float32 if options.like_gym_pusht else np.float64)


def observation_space(options: Options, keypoint_count: int) -> Space[Any]:
    """Positions are unbounded: the agent may leave the arena, and the walls leak."""
    bounded = options.like_gym_pusht and options.obs_type != "keypoints"
    low, high = (0, world.ARENA) if bounded else (-math.inf, math.inf)

    def positions(count: int, then_count: int = 0, then_high: float = 0) -> Box:
        lows = np.array([low] * count + [0] * then_count, np.float64)
        highs = np.array([high] * count + [then_high] * then_count, np.float64)
        return Box(lows, highs, dtype=np.float64)

    def pixels() -> Box:
        width, height = options.obs_width_height
        return Box(0, 255, (height, width, 3), np.uint8)

    match options.obs_type:
        case "state":
            return positions(4, 1, math.tau)
        case "keypoints":
            return positions(2 * keypoint_count, 2 * keypoint_count, 1)
        case "pixels":
            return pixels()
        case "pixels_agent_pos":
            return Dict({"pixels": pixels(), "agent_pos": positions(2)})
        case _:
            corners = positions(2 * len(world.BLOCK_CORNERS))
            return Dict({"environment_state": corners, "agent_pos": positions(2)})
