"""`SB3VecEnv` on Push-T's batch against Stable-Baselines3's `make_vec_env` on gym-pusht 0.1.8.

Each has 256 envs and one thread, observes the state, and takes random actions.
"""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from measuring import rates, report_ratio
from stable_baselines3.common.env_util import make_vec_env

import envcore
from envcore.adapters import SB3VecEnv

NUM_ENVS = 256


def stepping(envs: Any, steps: int) -> Callable[[], int]:
    actions = np.random.default_rng(0).uniform(0, 512, (steps, NUM_ENVS, 2)).astype(np.float32)
    envs.seed(0)
    envs.reset()

    def run() -> int:
        for action in actions:
            envs.step(action)
        return steps * NUM_ENVS

    return run


if __name__ == "__main__":
    batch = envcore.make_vec("pusht/PushT-v0", NUM_ENVS, autoreset_mode="SameStep", num_threads=1)
    theirs = make_vec_env(lambda: gymnasium.make("gym_pusht:gym_pusht/PushT-v0"), NUM_ENVS)
    found = rates({"ours": stepping(SB3VecEnv(batch), 300), "theirs": stepping(theirs, 5)}, 5)
    report_ratio("`SB3VecEnv` on Push-T, 256 envs", found["ours"], found["theirs"], 50)
