"""`pusht/frames`: VQ-BeT's view of Push-T."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from envcore import OptionError
from envcore.batching import BatchWrapper, with_masks
from envcore.hookspecs import AnyEnv
from envcore.options import reject_unknown
from envcore.toolkit.aliases import Action, Batch, Info, OptionDict, OptionMap, SingleEnv, Unchecked
from envcore_pusht.shells.shared_methods import pusht_of
from envcore_pusht.task.array_types import Array

NAME = "pusht/frames"


def wrap_frames(env: AnyEnv, options: OptionMap) -> AnyEnv:
    """Apply this wrapper to a single env or a batch."""
    reject_unknown(options, ["env_id"], NAME)
    return BatchFrames(env, **options) if isinstance(env, VectorEnv) else Frames(env, **options)


def _space(env: AnyEnv) -> Box:
    width, height = pusht_of(env, NAME).options.render_width_height
    return Box(0, 1, (1, 3, height, width), np.float32)


def _look(env: AnyEnv) -> tuple[Array, Info]:
    """Draw the envs, and return the observation and the added info, with a row per env."""
    pusht = pusht_of(env, NAME)
    images, scenes = pusht.draw(), pusht.simulation.scenes
    obs = images.transpose(0, 3, 1, 2)[:, None].astype(np.float32, order="C") / np.float32(255)
    return obs, {
        "image": images,
        "max_coverage": scenes["max_coverage"].copy(),
        "final_coverage": scenes["coverage"].copy(),
    }


class _Looks:
    """Replaces each observation of its `env` by what `_observe` gives."""

    def reset(self: Any, *, seed: Unchecked = None, options: OptionDict | None = None) -> Any:
        return self._observe(self.env.reset(seed=seed, options=options)[1])

    def step(self: Any, action: Action) -> Any:
        _, *outcome, info = self.env.step(action)
        obs, info = self._observe(info)
        return obs, *outcome, info


class Frames(_Looks, gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Makes `render()` the observation, as float (1, 3, H, W) in [0, 1]."""

    def __init__(self, env: SingleEnv, env_id: Any = None) -> None:
        RecordConstructorArgs.__init__(self, env_id=env_id)
        super().__init__(env)
        self.id = env_id
        self.observation_space = _space(env)

    def _observe(self, info: Info) -> tuple[Array, Info]:
        obs, added = _look(self.env)
        own = {key: value[0] for key, value in added.items()}
        return obs[0], {**info, **own, "all_completions_ids": []}


class BatchFrames(_Looks, BatchWrapper):
    """The batched form of `Frames`."""

    def __init__(self, env: Batch, env_id: Any = None) -> None:
        super().__init__(env)
        if env.metadata.get("autoreset_mode") is AutoresetMode.SAME_STEP:
            raise OptionError(
                f"{NAME} cannot draw an episode's last frame once a same-step batch has reset. "
                'Use autoreset_mode="NextStep" or "Disabled".'
            )
        self.id = env_id
        self.single_observation_space = _space(env)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)

    def _observe(self, info: Info) -> tuple[Array, Info]:
        obs, added = _look(self.env)
        added["all_completions_ids"] = np.empty((self.num_envs, 0), np.int64)
        return obs, info | with_masks(added, np.ones(self.num_envs, bool))
