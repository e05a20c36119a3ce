"""The wrapper `baselines_norm/normalize`."""

import multiprocessing
import os
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space

from envcore import EnvcoreError, OptionError
from envcore.batching import BatchWrapper, autoreset_mode_of, with_masks
from envcore.hookspecs import AnyEnv
from envcore.options import parse_options, require_bool
from envcore.toolkit.aliases import (
    Action,
    AnyArray,
    Info,
    Observation,
    OptionDict,
    ResetResult,
    StepResult,
    Unchecked,
)
from envcore.toolkit.atomic import PathLike
from envcore.toolkit.trees import map_leaves, to_numpy
from envcore_baselines_norm import arrays, storage
from envcore_baselines_norm.scaler import WHOLE, Options, Scaler
from envcore_baselines_norm.single_or_batch import EitherWrapper
from envcore_baselines_norm.stats import RunningStats
from envcore_baselines_norm.tracker import Tracker


class DetachedTwinError(EnvcoreError, RuntimeError):
    """A twin can no longer see its partner's statistics."""


def _refuse_scaling_twice(env: AnyEnv) -> None:
    inner: Any = env
    while not isinstance(inner, Normalize) and "env" in vars(inner):
        inner = inner.env
    is_normalized = isinstance(inner, Normalize)
    if isinstance(inner, SyncVectorEnv | AsyncVectorEnv):  # its envs may be in other processes
        is_normalized = any(inner.call("has_wrapper_attr", Normalize.unnormalize_reward.__name__))
    if is_normalized:
        raise OptionError(
            "This env is already normalised, so its observations and rewards would be scaled "
            "twice. Remove one of the two wrappers."
        )


class Normalize(EitherWrapper):
    """Running normalisation of observations and rewards, for a single env or a batch."""

    def __new__(cls, env: Any = None, **options: Unchecked) -> Self:
        chosen = BatchNormalize if isinstance(env, VectorEnv) else SingleNormalize
        return object.__new__(chosen if cls is Normalize else cls)  # type: ignore[return-value]

    def __init__(
        self,
        env: AnyEnv,
        *,
        training: bool | None = None,
        stats: PathLike | None = None,
        is_twin: bool = False,
        **options: Unchecked,
    ) -> None:
        checked = parse_options(Options, options, "baselines_norm/normalize", ["training", "stats"])
        _refuse_scaling_twice(env)
        self._learns_on_purpose = bool(training)
        self._raw_space = (
            env.single_observation_space if isinstance(env, VectorEnv) else env.observation_space
        )
        training = stats is None if training is None else training
        if stats is None:
            scaler = Scaler(self._raw_space, checked)
        elif isinstance(stats, str | os.PathLike):
            scaler = storage.load(stats, self._raw_space, options)[0]
            options = {**options, "stats": os.fspath(stats)}
        else:
            raise OptionError(f"stats must be the path of a file that save wrote, not {stats!r}.")
        if isinstance(env, VectorEnv):
            self._tracker = Tracker(scaler, env.num_envs, autoreset_mode_of(env))
        else:
            self._tracker = Tracker(scaler, 1, AutoresetMode.DISABLED)
        # `is_twin` is in the spec, so that a twin that is rebuilt from it knows what it has lost.
        super().__init__(env, training=training, **options, **{"is_twin": True} if is_twin else {})
        self._is_twin = is_twin
        if is_twin:
            self._scaler.home = None
        self._spaces: tuple[Options, Any, Any] | None = None
        self.training = training

    @classmethod
    def from_stats(
        cls,
        env: AnyEnv,
        obs_stats: Unchecked = None,
        return_stats: Unchecked = None,
        **options: Unchecked,
    ) -> "Normalize":
        """Wrap an env with given statistics: objects with `mean`, `var` and `count`.

        For Dict observations, `obs_stats` is a dict of them.
        """
        if isinstance(obs_stats, dict):
            options = {"keys": list(obs_stats), **options}
        wrapper = cls(env, **options)
        if obs_stats is not None:
            wrapper.obs_stats = obs_stats
        if return_stats is not None:
            wrapper.return_stats = return_stats
        return wrapper

    def scoring_warning(self) -> str | None:
        """Stop a run whose observations would be scaled by statistics that counted nothing."""
        is_blank = any(stats.count < 1 for stats in self._scaler.obs_stats.values())
        if self._learns_on_purpose or not is_blank:
            return None
        return (
            "baselines_norm/normalize has no saved statistics, so a policy that was trained under "
            "it would see other observations than it learned from. Give them as stats=FILE, or "
            "add training=true to learn them while scoring."
        )

    def twin(self, env: AnyEnv) -> "Normalize":
        """Wrap another env so that it reads these statistics live, and never updates them."""
        twin = Normalize(env, training=False, is_twin=True, **vars(self.options))
        twin._scaler.checked_obs_stats(self._scaler.obs_stats)
        twin._tracker.scaler = self._scaler
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A worker's copy is left behind by the partner that goes on training in its parent.
        if not self._is_twin and multiprocessing.parent_process() is None:
            self._scaler.home = os.getpid()

    def _require_live_statistics(self) -> None:
        if not self._is_twin:
            self._scaler.home = os.getpid()
        elif self._scaler.home != os.getpid():
            raise DetachedTwinError(
                "This twin cannot see its partner's statistics: it is in another process, or was "
                "copied or rebuilt without it. Wrap the vector env with partner.twin(envs) in the "
                "partner's process, or save the statistics and load(path) them here."
            )

    @property
    def _scaler(self) -> Scaler:
        return self._tracker.scaler

    @property
    def options(self) -> Options:
        """The options that this wrapper shares with its twins."""
        return self._scaler.options

    @property
    def training(self) -> bool:
        """Whether steps update the statistics."""
        return self._training

    @training.setter
    def training(self, value: bool) -> None:
        if require_bool("training", value) and self._is_twin:
            raise OptionError("A twin never updates the statistics. Train on its partner.")
        self._training = bool(value)

    @property
    def obs_stats(self) -> Any:
        """A `RunningStats`, or a dict of them for Dict observations. Assigning copies."""
        stats = self._scaler.obs_stats
        return stats.get(WHOLE, stats) if stats else None

    @obs_stats.setter
    def obs_stats(self, stats: Unchecked) -> None:
        self._scaler.obs_stats = self._scaler.checked_obs_stats(stats)
        self._scaler.home = os.getpid()

    @property
    def return_stats(self) -> RunningStats:
        """The statistics of the discounted return. Assigning copies."""
        return self._scaler.return_stats

    @return_stats.setter
    def return_stats(self, stats: Unchecked) -> None:
        self._scaler.return_stats = RunningStats.copy_of(stats, (), "The return statistics")

    def normalize_obs(self, obs: Observation) -> Observation:
        """Normalise an observation, without counting it."""
        self._require_live_statistics()
        return self._scaler.normalize_obs(obs)

    def unnormalize_obs(self, obs: Observation) -> Observation:
        """Undo `normalize_obs`, apart from its clipping."""
        self._require_live_statistics()
        return self._scaler.unnormalize_obs(obs)

    def normalize_reward(self, reward: AnyArray) -> AnyArray:
        """Scale a reward, without counting it."""
        self._require_live_statistics()
        return self._scaler.normalize_reward(reward)

    def unnormalize_reward(self, reward: AnyArray) -> AnyArray:
        """Undo `normalize_reward`, apart from its clipping."""
        self._require_live_statistics()
        return self._scaler.unnormalize_reward(reward)

    def save(self, path: PathLike) -> None:
        """Write the statistics and options to a `.npz` file, atomically."""
        storage.save(path, self._tracker)

    def load(self, path: PathLike) -> None:
        """Take a file's statistics and options, for this wrapper and all that share them."""
        scaler, returns, ended = storage.load(path, self._raw_space)
        vars(self._scaler).update(vars(scaler))
        tracker = self._tracker
        if not tracker.started and returns.shape == ended.shape == tracker.returns.shape:
            tracker.returns, tracker.ended = returns, ended  # taking over a running batch

    def _current_spaces(self) -> tuple[Options, Any, Any]:
        """Return the options, and the single and batched spaces that follow from them.

        A partner may load other options at any time, so they are checked at each call.
        """
        if self._spaces is None or self._spaces[0] is not self.options:
            single = self._scaler.space(self._raw_space)
            self._spaces = (self.options, single, batch_space(single, len(self._tracker.ended)))
        return self._spaces


class SingleNormalize(
    Normalize, gymnasium.Wrapper[Observation, Action, Observation, Action], RecordConstructorArgs
):
    """The form of `Normalize` for a single env."""

    @property  # type: ignore[misc]
    def observation_space(self) -> Any:  # type: ignore[override]
        return self._current_spaces()[1]

    def reset(self, *, seed: int | None = None, options: OptionDict | None = None) -> ResetResult:
        self._require_live_statistics()
        obs, info = self.env.reset(seed=seed, options=options)
        self._tracker.reset(self._as_batch(obs), None, self._training)
        return self.normalize_obs(obs), self._with_originals(info, obs)

    def step(self, action: Action) -> StepResult:
        self._require_live_statistics()
        obs, reward, terminated, truncated, info = self.env.step(action)
        ended = np.array([bool(terminated or truncated)])
        self._tracker.step(
            self._as_batch(obs), arrays.as_array(reward).reshape(1), ended, {}, self._training
        )
        info = self._with_originals(info, obs, original_reward=reward)
        scaled = self.normalize_reward(reward)
        scaled = float(scaled) if isinstance(reward, int | float) else scaled
        return self.normalize_obs(obs), scaled, terminated, truncated, info

    def _with_originals(self, info: Info, obs: Observation, **others: Any) -> Info:
        return {"original_obs": map_leaves(arrays.copy, obs), **others, **info}

    def _as_batch(self, obs: Observation) -> Observation:
        parts = {key: arrays.as_array(part)[None] for key, part in self._scaler.parts(obs).items()}
        return parts.get(WHOLE, parts)


class BatchNormalize(Normalize, BatchWrapper):
    """The form of `Normalize` for a batch."""

    @property  # type: ignore[misc]
    def single_observation_space(self) -> Any:  # type: ignore[override]
        return self._current_spaces()[1]

    @property  # type: ignore[misc]
    def observation_space(self) -> Any:  # type: ignore[override]
        return self._current_spaces()[2]

    def reset(self, *, seed: Unchecked = None, options: OptionDict | None = None) -> ResetResult:
        self._require_live_statistics()
        mask = (options or {}).get("reset_mask")
        # A copy, because Gymnasium's batches take the mask out of the dict.
        obs, info = self.env.reset(seed=seed, options=options and dict(options))
        self._tracker.reset(obs, mask, self._training)
        return self.normalize_obs(obs), self._with_originals(info, original_obs=obs)

    def step(self, actions: Action) -> StepResult:
        self._require_live_statistics()
        obs, reward, terminated, truncated, info = self.env.step(actions)
        rows = np.flatnonzero(to_numpy(info["_final_obs"])).tolist() if "final_obs" in info else []
        last = {row: info["final_obs"][row] for row in rows}
        self._tracker.step(obs, reward, terminated | truncated, last, self._training)
        info = self._with_originals(info, original_obs=obs, original_reward=reward)
        if last:
            info = with_masks({"original_final_obs": info["final_obs"]}, info["_final_obs"]) | info
            info["final_obs"] = np.full(self.num_envs, None, object)
            for row, raw in last.items():
                info["final_obs"][row] = self.normalize_obs(raw)
        return self.normalize_obs(obs), self.normalize_reward(reward), terminated, truncated, info

    def _with_originals(self, info: Info, **originals: Any) -> Info:
        info = dict(info)
        for key, value in originals.items():
            if key in info:  # the env's own. Where it gave no reward, there was none.
                info[f"_{key}"] = info[f"_{key}"] | (key == "original_reward")
                continue
            info[key] = (
                arrays.copy(value)
                if isinstance(value, np.ndarray)
                else map_leaves(arrays.copy, value)
            )
            info[f"_{key}"] = np.ones(len(self._tracker.ended), bool)
        return info
