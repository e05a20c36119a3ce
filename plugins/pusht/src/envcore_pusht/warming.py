"""Compiles every kernel ahead of time, by using each."""

from pathlib import Path

import numpy as np

from envcore import SetupError
from envcore_pusht.engines import kernel_cache, scene
from envcore_pusht.shells.env import PushTEnv
from envcore_pusht.shells.vector import PushTVectorEnv
from envcore_pusht.task.options import OBS_TYPES

_ENVS = 64  # enough for the kernels that only large batches use


def _require_saved() -> None:
    if None in kernel_cache.folders_used:
        tried = " or ".join(map(str, kernel_cache.cache_folders()))
        raise SetupError(
            f"The kernels cannot be saved in {tried}. "
            "Set NUMBA_CACHE_DIR to a folder that can be written and has room."
        )


def warm_up() -> list[Path]:
    """Compile and save every kernel, and return the folders that hold them."""
    scene.count_steps(np.zeros(1, scene.SCENE), np.arange(1))
    _require_saved()  # early, so that nobody waits for this error
    for obs_type in OBS_TYPES:
        env = PushTEnv(obs_type=obs_type, keypoint_visible_rate=0.5)
        envs = PushTVectorEnv(_ENVS, obs_type=obs_type, keypoint_visible_rate=0.5)
        for one in (env, envs):
            one.reset(seed=0)
            one.step(one.action_space.sample())
        envs.rollout(np.zeros((1, _ENVS, 2)))
    _require_saved()
    return sorted(filter(None, kernel_cache.folders_used))
