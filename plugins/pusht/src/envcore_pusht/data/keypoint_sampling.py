"""New keypoints, sampled from the pixels of the block and the agent."""

import numpy as np

from envcore.options import require_int
from envcore_pusht.shells.env import PushTEnv
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array


def sample_keypoints(n_block: int = 9, n_agent: int = 3, seed: int = 0) -> dict[str, Array]:
    """A `local_keypoint_map` of well-spread points. The defaults give the default map."""
    rng = np.random.default_rng(require_int("seed", seed, minimum=0))
    points = {}
    for body, count in (("block", n_block), ("agent", n_agent)):
        pixels = _drawn_pixels(body)
        require_int(f"n_{body}", count, 1, len(pixels))
        chosen = _farthest_points(pixels, count, int(rng.choice(len(pixels))))
        points[body] = chosen + rng.uniform(0, 1, chosen.shape)
    return points


def _drawn_pixels(body: str) -> Array:
    """The pixels that a body covers, row by row, relative to its origin."""
    middle, away = world.ARENA // 2, -10 * world.ARENA
    start = (away, 0, middle, middle, 0) if body == "block" else (middle, middle, away, 0, 0)
    env = PushTEnv(obs_type="pixels", obs_size=world.ARENA, goal_pose=(away, away, 0))
    image, _ = env.reset(options={"reset_to_state": start})
    is_scenery = (image == world.BACKGROUND_COLOR).all(-1) | (image == world.WALL_COLOR).all(-1)
    return np.argwhere(~is_scenery)[:, ::-1] - float(middle)


def _farthest_points(points: Array, count: int, first: int) -> Array:
    chosen, distance = [first], np.full(len(points), np.inf)
    while len(chosen) < count:
        distance = np.minimum(distance, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(distance.argmax()))
    return points[chosen]
