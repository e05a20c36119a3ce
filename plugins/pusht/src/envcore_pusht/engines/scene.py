"""The part of an env's state that does not depend on the engine, and what is read from it."""

import math
from typing import Any, TypeAlias

import numpy as np

from envcore_pusht.engines.jit import inlined, inner, kernel
from envcore_pusht.task import shapes, world
from envcore_pusht.task.array_types import Array, Record

Scores: TypeAlias = tuple[float, float, float, int, bool]  # coverage, best, reward, contacts, won

MOST_CONTACTS = 5 * shapes.MOST_PARTS  # of a part: the agent's, and two with each wall of a corner

# What follows from an env's shape and scale. Snapshots leave it out.
GEOMETRY: list[Any] = [
    ("part_count", "i8"),
    ("parts", "f8", (shapes.MOST_PARTS, 4)),  # boxes in the block's frame
    ("cog", "f8", (2,)),
    ("moment", "f8"),
    ("area", "f8"),
]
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
        ("target", "f8", (2,)),  # of the latest action; NaN before the first
        ("coverage", "f8"),
        ("max_coverage", "f8"),
        ("contact_points", "i8"),  # summed over the latest step's physics steps
        ("steps", "i8"),
        ("k_p", "f8"),
        ("k_v", "f8"),
        ("success_threshold", "f8"),
        ("agent_radius", "f8"),
        ("block_scale", "f8"),
        ("block_shape", "i8"),
        *GEOMETRY,
        *((f"{thing}_color", "u1", (3,)) for thing in ("agent", "block", "goal", "background")),
        ("has_own_scale", "?"),  # or else its shape's default
        ("legacy", "?"),  # how the episode's start was placed
        ("awaits_reset", "?"),  # under next-step autoreset
        ("tick_count", "i1"),
        ("ticks", "i4", (MOST_CONTACTS, 4)),  # the latest contacts, as drawn
        ("goal_pose", "f8", (3,)),  # to which `goal` returns at a reset
        ("goal_state", "f8", (7,)),
        ("start_stream", "u8", (4,)),
        ("mask_stream", "u8", (4,)),
        ("variation_key", "u8"),
        ("episode", "i8"),  # since the env was seeded
    ],
    align=True,
)


def fit_geometry(scenes: Array, rows: Array, block_cog: tuple[float, float] | None) -> None:
    """Recompute the fields that follow from the block's shape and scale."""
    shape = scenes["block_shape"][rows]
    scale = np.where(
        scenes["has_own_scale"][rows], scenes["block_scale"][rows], shapes.DEFAULT_SCALES[shape]
    )
    numerator, denominator = shapes.MOMENT_FRACTIONS[shape].T
    scenes["block_scale"][rows], scenes["part_count"][rows] = scale, shapes.PART_COUNTS[shape]
    scenes["parts"][rows] = shapes.BOXES[shape] * scale[:, None, None]
    scenes["cog"][rows] = block_cog or shapes.COGS[shape] * scale[:, None]
    scenes["moment"][rows] = numerator * scale**2 / denominator
    scenes["area"][rows] = shapes.AREAS[shape] * scale**2


def copies_of(records: Array, rows: Array) -> Array:
    """Copy `records[rows]` as raw bytes, which is many times faster than NumPy's way, by field."""
    return np.take(records.view(f"V{records.itemsize}"), rows).view(records.dtype)


@inner
def clip_target(coordinate: float) -> float:
    """Keep one coordinate of a target within the limit."""
    return min(max(coordinate, -world.COORDINATE_LIMIT), world.COORDINATE_LIMIT)


@kernel
def begin_episodes(scenes: Array, rows: Array, legacy: bool) -> None:
    """Clear the step count and target of some scenes, and put their goals back."""
    for row in rows:
        scene = scenes[row]
        scene.legacy, scene.steps, scene.awaits_reset = legacy, 0, False
        scene.target[0] = scene.target[1] = math.nan
        for axis in range(3):
            scene.goal[axis] = scene.goal_pose[axis]


@inner
def count_step(scene: Record) -> None:
    """Count a step, and update the best coverage. The coverage at the start does not count."""
    best = scene.max_coverage if scene.steps else 0.0
    scene.max_coverage = max(best, scene.coverage)
    scene.steps += 1


@kernel
def count_steps(scenes: Array, rows: Array) -> None:
    """Count a step in each of some scenes."""
    for row in rows:
        count_step(scenes[row])


@inlined
def _read(
    scene: Record, state: Array, agent: Array, velocity: Array, block: Array, goal: Array
) -> Scores:
    """Fill one env's state and info arrays, and return its scores."""
    state[0] = agent[0] = scene.agent_x
    state[1] = agent[1] = scene.agent_y
    state[2] = block[0] = scene.block_x
    state[3] = block[1] = scene.block_y
    state[4] = block[2] = scene.angle
    if not 0.0 < scene.angle < math.tau:  # the remainder is slow
        state[4] %= math.tau
    velocity[0], velocity[1] = scene.agent_vx, scene.agent_vy
    for axis in range(3):
        goal[axis] = scene.goal[axis]
    reward = min(scene.coverage / scene.success_threshold, 1.0)
    n_contacts = (scene.contact_points + world.SUBSTEPS - 1) // world.SUBSTEPS
    is_success = bool(scene.coverage > scene.success_threshold)
    return scene.coverage, scene.max_coverage, reward, n_contacts, is_success


@kernel
def read_first_scene(
    scenes: Array, state: Array, agent: Array, velocity: Array, block: Array, goal: Array
) -> Scores:
    """Fill the state and info arrays of a single env, and return its scores."""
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
    is_success: Array,
    steps: Array,
) -> None:
    """Fill the state observation, the reward and the info."""
    for out in range(len(rows)):
        coverage[out], best[out], reward[out], n_contacts[out], is_success[out] = _read(
            scenes[rows[out]], state[out], agent[out], velocity[out], block[out], goal[out]
        )
        steps[out] = scenes[rows[out]].steps


@inlined
def _put_point(
    scene: Record, cos: float, sin: float, x: float, y: float, flat: Array, index: int
) -> None:
    """Write a point of the block in world coordinates."""
    flat[2 * index] = x * cos - y * sin + scene.block_x
    flat[2 * index + 1] = x * sin + y * cos + scene.block_y


@kernel
def read_corners(scenes: Array, rows: Array, out: Array) -> None:
    """Write the corners of each env's block in world coordinates, four for each part."""
    for index in range(len(rows)):
        scene = scenes[rows[index]]
        cos, sin = math.cos(scene.angle), math.sin(scene.angle)
        for corner in range(out.shape[1] // 2):
            box = scene.parts[corner // 4]
            x, y = box[(corner + 1) & 2], box[1 + (corner & 2)]
            _put_point(scene, cos, sin, x, y, out[index], corner)


@kernel
def read_keypoints(
    scenes: Array, rows: Array, block: Array, agent: Array, sizes: Array, visible: Array, out: Array
) -> None:
    """Write keypoint observations: coordinates, the goal if `out` has room, then the mask.

    `block` has points for each shape. `sizes` has the scale that those are for, and last the
    agent's radius; or 0 where they keep their size. `visible` has no column for what never hides.
    """
    half, count = out.shape[1] // 2, block.shape[1]
    for index in range(len(rows)):
        row, flat = rows[index], out[index]
        scene = scenes[row]
        shape, cos, sin = scene.block_shape, math.cos(scene.angle), math.sin(scene.angle)
        growth = scene.block_scale / sizes[shape] if sizes[shape] else 1.0
        for point in range(count):
            x, y = block[shape, point, 0] * growth, block[shape, point, 1] * growth
            _put_point(scene, cos, sin, x, y, flat, point)
        growth = scene.agent_radius / sizes[-1] if sizes[-1] else 1.0
        for point in range(len(agent)):
            flat[2 * (count + point)] = agent[point, 0] * growth + scene.agent_x
            flat[2 * (count + point) + 1] = agent[point, 1] * growth + scene.agent_y
        for column in range(2 * (count + len(agent)), half):
            flat[column] = scene.goal[column - half + 3]
        for column in range(half):
            point = column // 2
            flat[half + column] = point >= visible.shape[1] or visible[row, point]
