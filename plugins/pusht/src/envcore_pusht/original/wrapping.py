"""VQ-BeT's normaliser, and what its wrappers have in common."""

from typing import Any

import numpy as np

from envcore.toolkit.aliases import Action, AnyArray, Info, Observation, Unchecked
from envcore.toolkit.atomic import PathLike, user_path
from envcore_pusht.data import normalizer
from envcore_pusht.original.gym_base import Wrapper
from envcore_pusht.task.array_types import Array

_STORE = "pusht_cchi_v7_replay.zarr"
_LAST_STEP = 302


class Normalizer:
    """Min-max scaling of the 20 keypoint numbers. `device` and `onehot_goals` were never used."""

    def __init__(
        self, data_directory: PathLike, device: Any = "cuda", onehot_goals: bool = False
    ) -> None:
        named = user_path(data_directory) / _STORE
        ranges = normalizer.Normalizer.from_demos(named if named.exists() else data_directory)
        self.observations_stats = {"min": ranges.min, "max": ranges.max}

    def get_data_stats(self, data: Array) -> dict[str, Array]:
        """Return the least and the greatest value of each column."""
        rows = np.reshape(data, (-1, data.shape[-1]))
        return {"min": rows.min(axis=0), "max": rows.max(axis=0)}

    def normalize_data(self, data: AnyArray, stats: dict[str, Any]) -> AnyArray:
        """Map the range in `stats` to [-1, 1]."""
        return 2 * ((data - stats["min"]) / (stats["max"] - stats["min"])) - 1

    def unnormalize_data(self, ndata: AnyArray, stats: dict[str, Any]) -> AnyArray:
        """Map [-1, 1] back to the range in `stats`."""
        return (ndata + 1) / 2 * (stats["max"] - stats["min"]) + stats["min"]


class OldWrapper(Wrapper):  # type: ignore[misc]
    """Adds the picture and the coverage to the info, and is done on the 302nd step."""

    def __init__(self, env: Any, id: Unchecked) -> None:
        super().__init__(env)
        self.id, self.step_idx = id, 0

    def _observed(self, obs: Observation, image: Array) -> Observation:
        raise NotImplementedError

    def reset(self, goal_idx: Unchecked = None) -> Observation:
        """Start an episode, and return the observation. `goal_idx` is ignored."""
        obs, self.step_idx = self.env.reset(), 0
        return self._observed(obs, self.env.render(mode="rgb_array"))

    def step(self, action: Action) -> tuple[Observation, float, bool, Info]:
        """Take one step, and return the observation, reward, done and info."""
        obs, reward, _, info = self.env.step(action)
        self.step_idx += 1
        info |= {
            "image": self.env.render(mode="rgb_array"),
            "all_completions_ids": [],
            "max_coverage": max(self.env.coverage_arr),
            "final_coverage": self.env.coverage_arr[-1],
        }
        return self._observed(obs, info["image"]), reward, self.step_idx >= _LAST_STEP, info
