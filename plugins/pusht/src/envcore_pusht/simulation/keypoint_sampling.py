"""Keypoints, sampled from the pixels of a block or the agent."""

import functools

import numpy as np

from envcore.options import require_choice, require_int
from envcore_pusht.engines.compiled.pictures import draw_scenes
from envcore_pusht.engines.scene import SCENE
from envcore_pusht.simulation.traits import Traits
from envcore_pusht.task import shapes, world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.keypoints import DEFAULT_POINTS
from envcore_pusht.task.options import Options


def sample_keypoints(
    n_block: int = 9, n_agent: int = 3, seed: int = 0, block_shape: str = "T"
) -> dict[str, Array]:
    """Sample well-spread points for `local_keypoint_map`. The defaults give the default map."""
    require_choice("block_shape", block_shape, shapes.NAMES)
    rng = np.random.default_rng(require_int("seed", seed, minimum=0))
    points = {}
    for body, count in (("block", n_block), ("agent", n_agent)):
        pixels = _drawn_pixels(body, block_shape)
        require_int(f"n_{body}", count, 1, len(pixels))
        chosen = _farthest_points(pixels, count, int(rng.choice(len(pixels))))
        points[body] = chosen + rng.uniform(0, 1, chosen.shape)
    return points


@functools.cache
def default_block_points(shape: int) -> Array:
    """Return a shape's default keypoints, at its default scale."""
    name = shapes.NAMES[shape]
    return np.array(
        DEFAULT_POINTS["block"] if name == "T" else sample_keypoints(block_shape=name)["block"]
    )


def _drawn_pixels(body: str, block_shape: str) -> Array:
    """The pixels that a body covers, row by row, relative to its origin."""
    options, scenes = Options(block_shape=block_shape, show_goal=False), np.zeros(1, SCENE)
    Traits(options, scenes)
    middle, away = world.ARENA // 2, -10 * world.ARENA
    for one in ("block", "agent"):
        scenes[f"{one}_x"] = scenes[f"{one}_y"] = middle if one == body else away
    (image,) = draw_scenes(options, scenes, np.arange(1), world.ARENA, world.ARENA)
    is_scenery = (image == world.BACKGROUND_COLOR).all(-1) | (image == world.WALL_COLOR).all(-1)
    return np.argwhere(~is_scenery)[:, ::-1] - float(middle)


def _farthest_points(points: Array, count: int, first: int) -> Array:
    chosen, distance = [first], np.full(len(points), np.inf)
    while len(chosen) < count:
        distance = np.minimum(distance, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(distance.argmax()))
    return points[chosen]
