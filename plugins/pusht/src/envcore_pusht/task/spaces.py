"""Action and observation spaces."""

import math

import numpy as np
from gymnasium.spaces import Box, Dict

from envcore.toolkit.aliases import AnySpace
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import Options


def action_space(options: Options) -> Box:
    """Build the action space of one env."""
    low, high = (-1, 1) if options.relative_actions else (0, world.ARENA)
    is_narrow = options.like_gym_pusht or options.reaches_goal_state
    return Box(low, high, (2,), np.float32 if is_narrow else np.float64)


def observation_space(options: Options, keypoint_count: int, corner_count: int = 8) -> AnySpace:
    """Build the observation space of one env.

    Positions are unbounded, since the agent may leave the arena and the walls leak.
    """
    bounded = options.like_gym_pusht and options.obs_type != "keypoints"
    low, high = (0, world.ARENA) if bounded else (-math.inf, math.inf)

    position, angle, unbounded = (low, high), (0, math.tau), (-math.inf, math.inf)
    goal = [unbounded] * 3 if options.observe_goal else []

    def numbers(*ranges: tuple[float, float]) -> Box:
        lows, highs = np.array(ranges, np.float64).T
        return Box(lows, highs, dtype=np.float64)

    width, height = options.obs_width_height
    pixels: dict[str, AnySpace] = (
        {"pixels": Box(0, 255, (height, width, 3), np.uint8)}
        if "pixels" in options.obs_type
        else {}
    )
    if options.reaches_goal_state:
        state = numbers(*[position] * 4, angle, unbounded, unbounded)
        return Dict({"proprio": numbers(*[unbounded] * 4), "state": state, **pixels})
    match options.obs_type:
        case "state":
            return numbers(*[position] * 4, angle, *goal)
        case "keypoints":
            values = [*[position] * (2 * keypoint_count), *goal]
            return numbers(*values, *[(0, 1)] * len(values))
        case "pixels":
            return pixels["pixels"]
    seen = pixels or {"environment_state": numbers(*[position] * (2 * corner_count))}
    goal_pose = {"goal_pose": numbers(*goal)} if goal else {}
    return Dict({**seen, "agent_pos": numbers(position, position), **goal_pose})


def as_actions(options: Options, targets: Array, scenes: Array) -> Array:
    """Convert targets to the env's kind of action, in float32 as a store keeps them."""
    if options.relative_actions:
        here = np.column_stack([scenes["agent_x"], scenes["agent_y"]])
        targets = ((targets - here) / world.RELATIVE_REACH).clip(-1, 1)
    return targets.astype(np.float32)
