"""The wrapper `baselines_norm/clip_actions`."""

from collections.abc import Mapping
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv

from envcore.actions import check_shape
from envcore.batching import BatchWrapper
from envcore.toolkit.aliases import Action, Observation, StepResult
from envcore_baselines_norm import arrays
from envcore_baselines_norm.single_or_batch import EitherWrapper


class ClipActions(EitherWrapper):
    """Replaces NaN by 0, then clips to the action space. Discrete actions pass unchanged."""

    def __new__(cls, env: Any = None) -> Self:
        chosen = BatchClipActions if isinstance(env, VectorEnv) else SingleClipActions
        return object.__new__(chosen if cls is ClipActions else cls)  # type: ignore[return-value]

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self._limits: dict[tuple[int, Any, Any], tuple[Any, Any]] = {}

    def step(self, action: Action) -> StepResult:
        """Step the env with the clipped action."""
        result: StepResult = self.env.step(self._clipped(action, self.env.action_space))
        return result

    def _clipped(self, action: Action, space: Any) -> Action:
        if isinstance(space, Dict) and isinstance(action, Mapping):
            return {key: self._clipped(part, space.get(key)) for key, part in action.items()}
        if not isinstance(space, Box) or action is None:
            return action
        action = arrays.as_array(action)
        check_shape(tuple(action.shape), space.shape)  # clipping would broadcast
        xp = arrays.namespace(action)
        if xp is np:
            return np.clip(np.where(np.isnan(action), 0, action), space.low, space.high)
        action = arrays.narrow(action, action)
        place = (id(space), action.device, action.dtype)
        if place not in self._limits:
            self._limits[place] = arrays.like(space.low, action), arrays.like(space.high, action)
        low, high = self._limits[place]
        return xp.minimum(
            xp.maximum(xp.where(xp.isnan(action), xp.zeros_like(action), action), low), high
        )


class SingleClipActions(
    ClipActions, gymnasium.Wrapper[Observation, Action, Observation, Action], RecordConstructorArgs
):
    """The form of `ClipActions` for a single env."""


class BatchClipActions(ClipActions, BatchWrapper):
    """The form of `ClipActions` for a batch."""
