"""Turns the actions of one episode into the rows that a store holds."""

import math
from collections.abc import Sequence

import numpy as np

from envcore_pusht.data import layout
from envcore_pusht.data.writing import RECORDED_SHAPES
from envcore_pusht.shells.env import PushTEnv
from envcore_pusht.task.array_types import Array


def episode_rows(seed: int, actions: Sequence[Array]) -> dict[str, Array]:
    """Replay float32 actions from the public start for `seed`, so that the rows replay too."""
    env = PushTEnv("pusht/PushTKeypoints-v0", legacy=True)
    rows = {name: np.empty((len(actions), *shape), "f4") for name, shape in RECORDED_SHAPES.items()}
    rows["action"][:] = actions
    obs, info = env.reset(seed=seed)
    for step, action in enumerate(rows["action"]):
        rows["state"][step] = np.concatenate([info["pos_agent"], info["block_pose"]])
        rows["state"][step, 4] = info["block_pose"][2] % math.tau
        rows["keypoint"][step] = obs[: rows["keypoint"][step].size].reshape(-1, 2)
        rows["n_contacts"][step] = info["n_contacts"]
        rows["img"][step] = env.draw(layout.IMAGE_SIZE)[0]
        obs, _, _, _, info = env.step(action)
    return rows
