"""What the adapters share: what a vector env can do, and each env's return and length so far."""

from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from envcore.batching import BatchWrapper, NativeBatch, autoreset_mode_of
from envcore.errors import OptionError
from envcore.toolkit.aliases import AnyArray, NumpyArray, ReadOnlyInfo
from envcore.toolkit.trees import to_numpy


def require_same_step(envs: Any, trainer: str) -> None:
    """Refuse anything but a Gymnasium vector env that resets an env in the step that ends it."""
    remedy = 'envcore.make_vec(id, num_envs, autoreset_mode="SameStep")'
    if not isinstance(envs, VectorEnv):
        raise OptionError(f"Expected a Gymnasium batch, not {type(envs).__name__}. Use {remedy}.")
    if (mode := autoreset_mode_of(envs)) is not AutoresetMode.SAME_STEP:
        raise OptionError(
            f"{trainer} needs an env to restart in the step that ends its episode, but this batch "
            f"has autoreset_mode={mode.value!r}. Use {remedy}."
        )


def step_values(info: ReadOnlyInfo, key: str, otherwise: AnyArray) -> NumpyArray:
    """Read one info value of this step for each env, from `final_info` where the env restarted."""
    values = to_numpy(otherwise)
    for source in (info, info.get("final_info", {})):
        if key in source:
            values = np.where(to_numpy(source.get(f"_{key}", True)), to_numpy(source[key]), values)
    return values


class Tally:
    """The length and return of each env's episode so far, before any normalisation."""

    def __init__(self, num_envs: int) -> None:
        self.returns, self.lengths = np.zeros(num_envs), np.zeros(num_envs, np.int64)

    def count(self, reward: AnyArray, info: ReadOnlyInfo) -> None:
        """Add one step to each env's episode."""
        self.returns += step_values(info, "original_reward", reward)
        self.lengths += 1

    def restart(self, ended: AnyArray) -> None:
        """Begin new episodes for the envs that `ended` selects."""
        self.returns[ended] = self.lengths[ended] = 0


def resets_single_envs(envs: Any) -> bool:
    """Return whether a vector env is known to obey `reset_mask`. Many wrappers do not."""
    while isinstance(envs, BatchWrapper):
        envs = envs.env
    return isinstance(envs, NativeBatch | SyncVectorEnv | AsyncVectorEnv)
