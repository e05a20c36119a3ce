"""The options and statistics that a wrapper shares with its twins, and the arithmetic on them."""

import dataclasses
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict

from envcore import DataError, OptionError
from envcore.options import require_bool, require_choice, require_number, require_positive
from envcore.toolkit.aliases import AnyArray, AnySpace, Observation, OptionDict, Unchecked
from envcore_baselines_norm import arrays
from envcore_baselines_norm.stats import RunningStats

WHOLE = ""  # the key of an observation that is not a dict


@dataclass(frozen=True)
class Options:
    """The normaliser's options. docs/baselines-norm.md says what each means."""

    normalize_obs: bool = True
    normalize_reward: bool = True
    clip_obs: float = 10.0
    clip_reward: float = 10.0
    gamma: float = 0.99
    epsilon: float = 1e-8
    keys: Sequence[str] | None = None

    def __post_init__(self) -> None:
        checked: OptionDict = {
            "gamma": require_number("gamma", self.gamma, 0, 1),
            "epsilon": require_positive("epsilon", self.epsilon),
        }
        for name in ("normalize_obs", "normalize_reward"):
            checked[name] = require_bool(name, getattr(self, name))
        for name in ("clip_obs", "clip_reward"):
            limit = getattr(self, name)
            checked[name] = math.inf if limit == math.inf else require_positive(name, limit)
        if self.keys is not None:
            checked["keys"] = (
                list(self.keys) if isinstance(self.keys, list | tuple | set) else [self.keys]
            )
        for name, value in checked.items():
            object.__setattr__(self, name, value)


OPTION_NAMES = [field.name for field in dataclasses.fields(Options)]


def _chosen_boxes(space: AnySpace, options: Options) -> dict[str, Box]:
    if not options.normalize_obs:
        return {}
    if isinstance(space, Dict):
        boxes = {key: part for key, part in space.items() if isinstance(part, Box)}
        if options.keys is None:
            return {
                k: box for k, box in boxes.items() if box.dtype != np.uint8 or len(box.shape) < 2
            }
        for key in options.keys:
            require_choice("Each of keys", key, boxes)
        return {key: boxes[key] for key in options.keys}
    if not isinstance(space, Box):
        raise OptionError(
            "Only Box and Dict observations can be normalised, not "
            f"{space}. Pass normalize_obs=False."
        )
    if options.keys is not None:
        raise OptionError("keys chooses from Dict observations, but this env's is one Box.")
    return {WHOLE: space}


class Scaler:
    """A set of statistics, with the options that say how they scale observations and rewards."""

    def __init__(self, raw_space: AnySpace, options: Options) -> None:
        self.raw_space = raw_space
        self.options = options
        self.boxes = _chosen_boxes(raw_space, options)
        self.obs_stats = {key: RunningStats(box.shape) for key, box in self.boxes.items()}
        self.return_stats = RunningStats()
        self.home: int | None = os.getpid()  # the process in which these statistics are live

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a copy, which counts as detached until a wrapper that trains it takes it."""
        vars(self).update(state, home=None)

    def space(self, raw: AnySpace) -> AnySpace:
        """Return the space of normalised observations, for a raw space like ours."""

        def clipped(_: str, box: Box) -> Box:
            dtype: Any = box.dtype if np.issubdtype(box.dtype, np.floating) else np.float32
            limit = np.full(box.shape, self.options.clip_obs, dtype)
            return Box(-limit, limit, dtype=dtype)

        if isinstance(raw, Dict):
            return Dict(list(self._each(clipped, dict(raw.spaces)).items()))
        space: AnySpace = self._each(clipped, raw)
        return space

    def parts(self, obs: Observation) -> dict[str, AnyArray]:
        """Pick the parts of an observation that are normalised, by key."""
        return {key: obs if key == WHOLE else obs[key] for key in self.boxes}

    def _each(self, function: Callable[[str, Any], Any], obs: Observation) -> Any:
        if WHOLE in self.boxes:
            return function(WHOLE, obs)
        return (
            {**obs, **{key: function(key, obs[key]) for key in self.boxes}} if self.boxes else obs
        )

    def _spread(self, stats: RunningStats, wide: AnyArray) -> AnyArray:
        return arrays.namespace(wide).sqrt(arrays.like(stats.var, wide) + self.options.epsilon)

    def normalize_obs(self, obs: Observation) -> Observation:
        """Subtract the mean, divide by the standard deviation, and clip."""

        def normalize(key: str, part: AnyArray) -> AnyArray:
            stats, part, limit = self.obs_stats[key], arrays.as_array(part), self.options.clip_obs
            if not isinstance(part, np.ndarray):
                wide = arrays.widen(part)
                scaled = (wide - arrays.like(stats.mean, wide)) / self._spread(stats, wide)
                return arrays.narrow(_clip(scaled, limit), part)
            wide = arrays.scratch_copy(part)
            arrays.apply_by_row(np.subtract, wide, arrays.like(stats.mean, wide))
            arrays.apply_by_row(np.multiply, wide, 1 / self._spread(stats, wide))
            if part.dtype == np.float32:  # clipping the narrower numbers is faster
                return _clip(wide.astype(np.float32), limit)
            return _clip(wide, limit).astype(part.dtype if part.dtype.kind == "f" else np.float32)

        return self._each(normalize, obs)

    def unnormalize_obs(self, obs: Observation) -> Observation:
        """Multiply by the standard deviation, and add the mean."""

        def unnormalize(key: str, part: AnyArray) -> AnyArray:
            stats, wide = self.obs_stats[key], arrays.widen(part := arrays.as_array(part))
            return arrays.narrow(
                wide * self._spread(stats, wide) + arrays.like(stats.mean, wide), part
            )

        return self._each(unnormalize, obs)

    def normalize_reward(self, reward: AnyArray) -> AnyArray:
        """Divide by the standard deviation of the discounted return, and clip."""
        if not self.options.normalize_reward:
            return reward
        wide = arrays.widen(reward := arrays.as_array(reward))
        scaled = wide / self._spread(self.return_stats, wide)
        return arrays.narrow(_clip(scaled, self.options.clip_reward), reward)

    def unnormalize_reward(self, reward: AnyArray) -> AnyArray:
        """Multiply by the standard deviation of the discounted return."""
        if not self.options.normalize_reward:
            return reward
        wide = arrays.widen(reward := arrays.as_array(reward))
        return arrays.narrow(wide * self._spread(self.return_stats, wide), reward)

    def checked_obs_stats(self, given: Unchecked) -> dict[str, RunningStats]:
        """Copy a user's statistics, after checking that they fit these observations."""
        by_key = given if isinstance(given, Mapping) else {} if given is None else {WHOLE: given}
        if set(by_key) != set(self.boxes):
            raise DataError(
                f"The statistics cover {_name_keys(by_key)}, but this wrapper normalises "
                f"{_name_keys(self.boxes)}. Check the env, keys and normalize_obs."
            )
        return {
            key: RunningStats.copy_of(
                by_key[key], box.shape, f"The {key or 'observation'} statistics"
            )
            for key, box in self.boxes.items()
        }


def _name_keys(keys: Mapping[str, Any]) -> str:
    return ", ".join(repr(key) if key else "one array" for key in keys) or "no observation"


def _clip(scaled: AnyArray, limit: float) -> AnyArray:
    if isinstance(scaled, np.ndarray):  # our own temporary
        return scaled.clip(-limit, limit, out=scaled)
    return arrays.namespace(scaled).clip(scaled, -limit, limit)
