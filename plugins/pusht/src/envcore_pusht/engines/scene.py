"""The part of an env's state that does not depend on the engine, and what is read from it."""

import math
from typing import TypeAlias

import numpy as np

from envcore_pusht.engines.jit import inlined, inner, kernel
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record

Scores: TypeAlias = tuple[float, float, float, int]  # coverage, its best, reward, contacts

SCENE = np.dtype(
    [
        ("agent_x", "f8"),
        ("agent_y", "f8"),
        ("agent_vx", "f8"),
        ("agent_vy", "f8"),
        ("block_x", "f8"),
        ("block_y", "f8"),
        ("angle", "f8"),
        ("goal", "f8", (3,)),
        ("target", "f8", (2,)),  # the latest action; NaN before the first
        ("coverage", "f8"),
        ("max_coverage", "f8"),
        ("contact_points", "i8"),  # summed over the latest step's physics steps
        ("steps", "i8"),
        ("start_stream", "u8", (4,)),
        ("mask_stream", "u8", (4,)),
        ("awaits_reset", "?"),  # under next-step autoreset
    ],
    align=True,
)


@inner
def clip_target(coordinate: float) -> float:
    return min(max(coordinate, -world.COORDINATE_LIMIT), world.COORDINATE_LIMIT)


@inner
def count_step(scene: Record) -> None:
    """The start's own coverage is no achievement, so the first step replaces it as the best."""
    best = scene.max_coverage if scene.steps else 0.0
    scene.max_coverage = max(best, scene.coverage)
    scene.steps += 1


@kernel
def count_steps(scenes: Array, rows: Array) -> None:
    for row in rows:
        count_step(scenes[row])


@inlined
def _read(
    scene: Record, state: Array, agent: Array, velocity: Array, block: Array, goal: Array
) -> Scores:
    state[0] = agent[0] = scene.agent_x
    state[1] = agent[1] = scene.agent_y
    state[2] = block[0] = scene.block_x
    state[3] = block[1] = scene.block_y
    state[4], block[2] = scene.angle % math.tau, scene.angle
    velocity[0], velocity[1] = scene.agent_vx, scene.agent_vy
    for axis in range(3):
        goal[axis] = scene.goal[axis]
    reward = min(scene.coverage / world.SUCCESS_COVERAGE, 1.0)
    n_contacts = (scene.contact_points + world.SUBSTEPS - 1) // world.SUBSTEPS
    return scene.coverage, scene.max_coverage, reward, n_contacts


@kernel
def read_first_scene(
    scenes: Array, state: Array, agent: Array, velocity: Array, block: Array, goal: Array
) -> Scores:
    return _read(scenes[0], state, agent, velocity, block, goal)


@kernel
def read_scenes(
    scenes: Array,
    rows: Array,
    state: Array,
    agent: Array,
    velocity: Array,
    block: Array,
    goal: Array,
    coverage: Array,
    best: Array,
    reward: Array,
    n_contacts: Array,
) -> None:
    """Fill the state observation, the reward and the info."""
    for out in range(len(rows)):
        coverage[out], best[out], reward[out], n_contacts[out] = _read(
            scenes[rows[out]], state[out], agent[out], velocity[out], block[out], goal[out]
        )


@inner
def place_block_points(scene: Record, local: Array, flat: Array) -> None:
    """Write points of the block in world coordinates, as x0, y0, x1, ..."""
    cos, sin = math.cos(scene.angle), math.sin(scene.angle)
    for index in range(len(local)):
        x, y = local[index, 0], local[index, 1]
        flat[2 * index] = x * cos - y * sin + scene.block_x
        flat[2 * index + 1] = x * sin + y * cos + scene.block_y


@kernel
def read_block_points(scenes: Array, rows: Array, local: Array, out: Array) -> None:
    for index in range(len(rows)):
        place_block_points(scenes[rows[index]], local, out[index])


@kernel
def read_keypoints(
    scenes: Array, rows: Array, block: Array, agent: Array, visible: Array, out: Array
) -> None:
    """Coordinates, then a mask as long. `visible` has no column for points that never hide."""
    half = out.shape[1] // 2
    for index in range(len(rows)):
        row = rows[index]
        scene = scenes[row]
        place_block_points(scene, block, out[index])
        for point in range(len(agent)):
            out[index, 2 * (len(block) + point)] = agent[point, 0] + scene.agent_x
            out[index, 2 * (len(block) + point) + 1] = agent[point, 1] + scene.agent_y
        for column in range(half):
            point = column // 2
            out[index, half + column] = point >= visible.shape[1] or visible[row, point]
