"""How a run batches its envs, so that each episode follows from its own seed."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper

from envcore import make_vec
from envcore.batching import autoreset_mode_of
from envcore.evaluation.abilities import SeedsGlobals
from envcore.evaluation.running.backend import Backend
from envcore.evaluation.running.generators import OwnGenerators
from envcore.toolkit.aliases import (
    Action,
    Batch,
    Observation,
    OptionDict,
    OptionMap,
    ResetResult,
    StepResult,
)
from envcore.toolkit.trees import to_numpy

OWN_BATCH = "vector_entry_point"


@dataclass(frozen=True)
class BatchPlan:
    """What a trial of an id has found. A plugin's own batch needs none, and has the defaults.

    Attributes:
        uses_own_batch: Whether an outside id runs on the batch that it brings.
        generators: The global generators that its single envs use. Each env gets a copy.
        seeds_globals: Whether each episode's seed also goes to those of `random` and NumPy, and to
            the env's action space, since the env does not seed them.
        unseeded_info: The keys of its info that do not follow from the seed.
        runs_alone: Whether only one env may run at a time.
        modules: Those that define the env, and the objects that it holds.
        is_endless: Whether the batch said that it has no time limit.
        backend: What the run's stored episodes were played on, as far as that is known.
    """

    uses_own_batch: bool = False
    generators: tuple[str, ...] = ()
    seeds_globals: bool = False
    unseeded_info: tuple[str, ...] = ()
    runs_alone: bool = False
    modules: tuple[str, ...] = ()
    is_endless: bool = False
    backend: Backend = field(default_factory=Backend)

    def make(
        self, env_id: str, num_envs: int, options: OptionMap, has_reset_options: bool
    ) -> Batch:
        """Make a batch with no wrappers, whose envs the caller resets as their episodes end."""
        if self.uses_own_batch:
            return _own_batch(env_id, num_envs, {**options, "vectorization_mode": OWN_BATCH})
        envs = make_vec(env_id, num_envs, autoreset_mode=AutoresetMode.DISABLED, **options)
        if isinstance(envs, SyncVectorEnv):
            if self.generators:
                envs.envs = [
                    OwnGenerators(e, self.generators, self.seeds_globals) for e in envs.envs
                ]
            if has_reset_options:
                envs.envs = list(map(_OwnResetOptions, envs.envs))
        elif self.seeds_globals and isinstance(inner := envs.unwrapped, SeedsGlobals):
            inner.seed_globals_at_reset()
        return envs


def _own_batch(env_id: str, num_envs: int, options: OptionMap) -> Batch:
    """Make an id's own batch without autoreset, or else with its own: a run resets it anyway."""
    try:
        envs = make_vec(env_id, num_envs, autoreset_mode=AutoresetMode.DISABLED, **options)
    except (TypeError, ValueError, AssertionError, NotImplementedError):
        envs = make_vec(env_id, num_envs, **options)
    if autoreset_mode_of(envs) is AutoresetMode.SAME_STEP:
        return _LastInfo(envs)
    return envs


class _OwnResetOptions(gymnasium.Wrapper[Observation, Action, Observation, Action]):
    """Copies a reset's options, since Gymnasium gives all envs one dict, which one may empty."""

    def reset(self, *, seed: int | None = None, options: OptionDict | None = None) -> ResetResult:
        return self.env.reset(seed=seed, options=copy.deepcopy(options))


class _LastInfo(VectorWrapper):
    """Shows an episode's last info where a batch that restarts in the same step shows the next."""

    restarts_in_step = True

    def step(self, actions: Action) -> StepResult:
        obs, reward, terminated, truncated, info = self.env.step(actions)
        info, final = dict(info), info.get("final_info")
        final = final if isinstance(final, Mapping) else {}
        for key, last in final.items():
            if not key.startswith("_") and getattr(last, "shape", None) == (self.num_envs,):
                ended = to_numpy(final.get(f"_{key}", terminated | truncated))
                present = to_numpy(info.get(f"_{key}", key in info))
                info[key] = np.where(ended, to_numpy(last), to_numpy(info.get(key, last)))
                info[f"_{key}"] = ended | present
        return obs, reward, terminated, truncated, info
