"""`pusht/minmax`: a `Normalizer` on keypoint observations, and optionally on actions."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from envcore import OptionError
from envcore.actions import checked_action
from envcore.batching import BatchWrapper
from envcore.hookspecs import AnyEnv
from envcore.options import reject_unknown, require_bool
from envcore.toolkit.aliases import (
    Action,
    Batch,
    Observation,
    OptionDict,
    OptionMap,
    ResetResult,
    SingleEnv,
    StepResult,
    Unchecked,
)
from envcore_pusht.data.normalizer import Normalizer
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array

NAME = "pusht/minmax"
_FIELDS = [field.name for field in dataclasses.fields(Normalizer)]


def wrap_minmax(env: AnyEnv, options: OptionMap) -> AnyEnv:
    """Apply this wrapper to a single env or a batch."""
    reject_unknown(options, ["normalizer", "demos", "pad_to", "unnormalize_actions"], NAME)
    if ("normalizer" in options) == ("demos" in options):
        raise OptionError(f"{NAME} needs either normalizer=Normalizer(...) or demos=PATH.")
    normalizer = options.get("normalizer")
    if "demos" in options:
        normalizer = Normalizer.from_demos(
            options["demos"], options.get("pad_to", world.EPISODE_STEPS)
        )
    actions = require_bool("unnormalize_actions", options.get("unnormalize_actions", False))
    if isinstance(env, VectorEnv):
        return BatchMinMax(env, normalizer, actions)
    return MinMax(env, normalizer, actions)


class _Scaling:
    """The arithmetic and the spaces that both wrappers share."""

    def __init__(self, normalizer: Any, actions: bool, obs_space: Any, action_space: Any) -> None:
        if isinstance(normalizer, Mapping) and sorted(normalizer) == sorted(_FIELDS):
            normalizer = Normalizer(**normalizer)
        if not isinstance(normalizer, Normalizer):
            raise OptionError(
                f"normalizer must be a Normalizer, or a dict of {', '.join(_FIELDS)}."
            )
        self.normalizer: Normalizer = normalizer
        self._actions, self._size = actions, len(normalizer.min)
        if obs_space.shape not in ((self._size,), (2 * self._size,)):
            raise OptionError(
                f"{NAME} scales {self._size} keypoint coordinates, but this env observes "
                f"{obs_space.shape or obs_space}. Use pusht/PushTKeypoints-v0 with the same points."
            )
        self.obs_space = Box(
            self.obs(obs_space.low), self.obs(obs_space.high), dtype=obs_space.dtype
        )
        self.action_space = Box(-1, 1, (2,), action_space.dtype) if actions else action_space

    def obs(self, obs: Array) -> Array:
        """Normalise the coordinates, and leave the mask that follows them as it is."""
        scaled = obs.copy()
        scaled[..., : self._size] = self.normalizer.normalize(obs[..., : self._size])
        return scaled

    def action(self, action: Action, shape: tuple[int, ...]) -> Any:
        if not self._actions or action is None:
            return action
        checked = checked_action(action, shape, batched=len(shape) > 1)
        limit = world.COORDINATE_LIMIT  # so that scaling cannot overflow
        return self.normalizer.unnormalize_action(checked.clip(-limit, limit))


class MinMax(gymnasium.Wrapper[Observation, Action, Observation, Action], RecordConstructorArgs):
    """Scales keypoints to [-1, 1]. With `unnormalize_actions`, actions are in that range too."""

    def __init__(self, env: SingleEnv, normalizer: Any, unnormalize_actions: bool = False) -> None:
        super().__init__(env)
        self._scaling = _Scaling(
            normalizer, unnormalize_actions, env.observation_space, env.action_space
        )
        self.normalizer = self._scaling.normalizer
        self.observation_space = self._scaling.obs_space
        self.action_space = self._scaling.action_space
        as_json = {name: getattr(self.normalizer, name).tolist() for name in _FIELDS}
        RecordConstructorArgs.__init__(
            self, normalizer=as_json, unnormalize_actions=unnormalize_actions
        )

    def reset(self, *, seed: int | None = None, options: OptionDict | None = None) -> ResetResult:
        obs, info = self.env.reset(seed=seed, options=options)
        return self._scaling.obs(obs), info

    def step(self, action: Action) -> StepResult:
        result = self.env.step(self._scaling.action(action, (2,)))
        return self._scaling.obs(result[0]), *result[1:]


class BatchMinMax(BatchWrapper):
    """The batched form of `MinMax`."""

    def __init__(self, env: Batch, normalizer: Any, unnormalize_actions: bool = False) -> None:
        super().__init__(env)
        spaces = env.single_observation_space, env.single_action_space
        self._scaling = _Scaling(normalizer, unnormalize_actions, *spaces)
        self.normalizer = self._scaling.normalizer
        self.single_observation_space = self._scaling.obs_space
        self.single_action_space = self._scaling.action_space
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self.action_space = batch_space(self.single_action_space, env.num_envs)

    def reset(self, *, seed: Unchecked = None, options: OptionDict | None = None) -> ResetResult:
        obs, info = self.env.reset(seed=seed, options=options)
        return self._scaling.obs(obs), info

    def step(self, actions: Action) -> StepResult:
        actions = self._scaling.action(actions, (self.num_envs, 2))
        obs, reward, terminated, truncated, info = self.env.step(actions)
        for row in np.flatnonzero(info.get("_final_obs", ())):
            info["final_obs"][row] = self._scaling.obs(info["final_obs"][row])
        return self._scaling.obs(obs), reward, terminated, truncated, info
