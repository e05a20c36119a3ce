"""Turns the actions of one episode into the rows that a store holds."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from envcore.toolkit.aliases import OptionMap
from envcore_pusht.data import layout
from envcore_pusht.shells.env import PushTEnv
from envcore_pusht.task.array_types import Array


def episode_rows(
    seed: int,
    actions: Sequence[Array],
    options: OptionMap | None = None,
    picture_shape: Sequence[int] = (layout.IMAGE_SIZE, layout.IMAGE_SIZE),
) -> dict[str, Array]:
    """Replay float32 actions from the start for `seed`, so that the rows replay too."""
    env = PushTEnv("pusht/PushTKeypoints-v0", **{"legacy": True, **(options or {})})
    rounded, (height, width, *_) = np.array(actions, np.float32).reshape(-1, 2), picture_shape
    rows: dict[str, list[Any]] = {name: [] for name in ("state", "keypoint", "n_contacts", "img")}
    obs, info = env.reset(seed=seed)
    for action in rounded:
        x, y, angle = info["block_pose"]
        rows["state"].append([*info["pos_agent"], x, y, angle % math.tau])
        rows["keypoint"].append(obs[: len(obs) // 2 - 2].reshape(-1, 2))
        rows["n_contacts"].append([info["n_contacts"]])
        rows["img"].append(
            env.simulation.observer.frames(env.simulation.everyone, (width, height))[0]
        )
        obs, _, _, _, info = env.step(action)
    pictures = np.array(rows.pop("img"), np.uint8)
    return {"action": rounded, "img": pictures, **{k: np.array(v, "f4") for k, v in rows.items()}}
