"""The native batch. LeRobot loads a file of this name, and calls its `make_env`."""

from typing import Any

import envcore
from lerobot_env_envcore.config import OWN_ID

_INSTRUCTION = "Push the T-shaped block onto the T-shaped target."  # as in its Push-T datasets


def make_env(n_envs: int, use_async_envs: bool, cfg: Any) -> Any:
    """Make the batch.

    LeRobot also adds the reward of the step after an episode's last. Under `NextStep` that is 0, as
    in LeRobot's own batch.
    """
    envs: Any = envcore.make_vec(OWN_ID, n_envs, autoreset_mode="NextStep", **cfg.gym_kwargs)
    envs.task_description = cfg.instruction or _INSTRUCTION
    return envs
