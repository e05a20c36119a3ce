"""Each normaliser runs over an env that costs nothing and observes 27 numbers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.wrappers.vector import NormalizeObservation, NormalizeReward
from measuring import rates, report_ratio
from stable_baselines3.common.vec_env import VecNormalize

from envcore.batching import NativeBatch
from envcore_baselines_norm import Normalize

SPACE = Box(-np.inf, np.inf, (27,), np.float32)


class Free(NativeBatch):
    def __init__(self, count: int) -> None:
        super().__init__(count, SPACE, SPACE)
        rng = np.random.default_rng(0)
        self.obs, self.reward = (
            rng.normal(size=(count, 27)).astype(np.float32),
            rng.normal(size=count),
        )
        self.no, self.infos = np.zeros(count, bool), [{} for _ in range(count)]

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        return self.obs, {}

    def step(self, actions: Any) -> Any:
        return self.obs, self.reward, self.no, self.no, {}


class FreeForBaselines:
    """The same, with as much of Stable-Baselines3's interface as its wrapper uses."""

    observation_space = action_space = SPACE

    def __init__(self, count: int) -> None:
        free, self.num_envs = Free(count), count
        self.reset, self.step_async = lambda: free.obs, lambda actions: None
        self.step_wait = lambda: (free.obs, free.reward, free.no, free.infos)
        self.get_attr = lambda name, indices=None: [None] * count


def stepping(envs: Any, steps: int) -> Callable[[], int]:
    def run(count: int) -> int:
        for _ in range(count):
            envs.step(None)
        return count * envs.num_envs

    envs.reset()
    return functools.partial(run, steps)


def main() -> None:
    small = {"ours": Normalize(Free(8)), "peer": NormalizeReward(NormalizeObservation(Free(8)))}
    found = rates({name: stepping(envs, 2000) for name, envs in small.items()}, 9)
    report_ratio(
        "Normaliser against Gymnasium's two wrappers, 8 envs", found["ours"], found["peer"], 1
    )
    large = {
        "ours": Normalize(Free(4096)),
        "peer": VecNormalize(FreeForBaselines(4096)),
        "larger": Normalize(Free(16384)),
    }
    found = rates({name: stepping(envs, 100) for name, envs in large.items()}, 9)
    report_ratio(
        "Normaliser against Stable-Baselines3's, 4,096 envs", found["ours"], found["peer"], 2
    )
    report_ratio("Normaliser, 16,384 envs against 4,096", found["larger"], found["ours"])


if __name__ == "__main__":
    main()
