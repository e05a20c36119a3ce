"""What every native vector env needs in order to behave like Gymnasium's own."""

import functools
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from envcore._host.arguments import ENDLESS, checked_limit, parse_autoreset_mode
from envcore._host.memory import memory_limit, require_memory
from envcore._host.time_limits import Restorable, wind_time_limits
from envcore.errors import OptionError, ResetNeededError, suggest
from envcore.options import require_int, require_seed
from envcore.toolkit.aliases import (
    AnySpace,
    Batch,
    Info,
    Observation,
    OptionDict,
    OptionMap,
    Unchecked,
)

__all__ = [
    "BATCH_OPTIONS",
    "BatchWrapper",
    "NativeBatch",
    "ResetRequest",
    "Restorable",
    "autoreset_mode_of",
    "batch_options",
    "checked_episodes",
    "final_entries",
    "memory_limit",
    "parse_autoreset_mode",
    "require_memory",
    "take",
    "usable_cores",
    "wind_time_limits",
    "with_masks",
]

BATCH_OPTIONS = ("autoreset_mode", "max_episode_steps")
# What a single env calls the batch's attributes.
_OWN_NAMES = {
    "_max_episode_steps": "max_episode_steps",
    "observation_space": "single_observation_space",
    "action_space": "single_action_space",
}
_FIXED = ("num_envs", "autoreset_mode", "render_mode", "observation_space", "action_space")


def checked_episodes(
    autoreset_mode: Unchecked = AutoresetMode.NEXT_STEP, max_episode_steps: Unchecked = None
) -> tuple[AutoresetMode, int | None]:
    """Check a vector env's autoreset mode and time limit. -1, for no limit, becomes `None`.

    Args:
        autoreset_mode: Gymnasium's enum, or its name.
        max_episode_steps: As a user gave it.
    """
    limit = checked_limit(max_episode_steps)
    return parse_autoreset_mode(autoreset_mode), None if limit in (-1, ENDLESS) else limit


@dataclass(frozen=True)
class ResetRequest:
    """A checked call of `reset`.

    Attributes:
        mask: Which envs to reset.
        seeds: A seed or `None` for each env of the vector env.
        options: The caller's options, without `reset_mask`.
    """

    mask: NDArray[np.bool_]
    seeds: list[int | None]
    options: OptionDict


class _NoSingleEnvs:
    """Explains why a native batch has no attribute `envs`.

    It is not a property, so that a subclass may still assign `envs`.
    """

    def __get__(self, batch: object, owner: type | None = None) -> Any:
        raise AttributeError(
            "A native batch has no `envs`, since it holds no single envs. Use its call, get_attr "
            'and set_attr, or make it with vectorization_mode="sync".'
        )


class NativeBatch(VectorEnv):
    """Base for a plugin's own vector env: spaces, metadata, and the checks of `reset`'s arguments.

    A subclass writes `reset`, which begins with `parse_reset` and sets `started`, and `step`, which
    begins with `require_started` and obeys the attributes `autoreset_mode` and `max_episode_steps`.
    In `per_env_names` it lists the attributes and methods that give a row per env.

    Args:
        num_envs: The size of the vector env.
        observation_space: That of one env.
        action_space: That of one env.
        autoreset_mode: Gymnasium's enum, or its name.
        max_episode_steps: The time limit. `None` and -1 mean none, and are kept as `None`.

    Raises:
        OptionError: The size, mode or limit is unusable.
    """

    envs: Any = _NoSingleEnvs()
    per_env_names: Collection[str] = ()

    def __init__(
        self,
        num_envs: int,
        observation_space: AnySpace,
        action_space: AnySpace,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
    ) -> None:
        self.num_envs = require_int("num_envs", num_envs, minimum=1)
        self.autoreset_mode, self.max_episode_steps = checked_episodes(
            autoreset_mode, max_episode_steps
        )
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space = observation_space
        self.single_action_space = action_space
        self.observation_space = batch_space(observation_space, self.num_envs)
        self.action_space = batch_space(action_space, self.num_envs)
        self.started = False

    def require_started(self) -> None:
        """Raise `ResetNeededError` if the vector env is closed, or has not been reset."""
        if self.closed:
            raise ResetNeededError("This batch is closed: make a new one.")
        if not self.started:
            raise ResetNeededError("Call reset() on the whole vector env first.")

    def parse_reset(self, seed: Unchecked, options: OptionMap | None) -> ResetRequest:
        """Check the arguments of `reset`, and seed `np_random` with the first seed given.

        Args:
            seed: `None`, the first env's seed, or a seed for each env.
            options: May hold `reset_mask`.

        Raises:
            OptionError: A seed or the mask is unusable.
            ResetNeededError: The vector env is closed, or its first reset leaves envs out.
        """
        rest = dict(options or {})
        mask = np.array(rest.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.dtype != bool or mask.shape != (self.num_envs,):
            raise OptionError(
                f"reset_mask must be booleans of shape ({self.num_envs},), "
                f"not {mask.dtype} of shape {mask.shape}."
            )
        if self.closed or not mask.all():
            self.require_started()
        seeds = self._seeds(seed)
        if seed is not None:
            VectorEnv.reset(self, seed=next((one for one in seeds if one is not None), None))
        return ResetRequest(mask, seeds, rest)

    def _seeds(self, seed: Unchecked) -> list[int | None]:
        if isinstance(seed, list | tuple | range) or np.ndim(seed) == 1:
            if len(seed) != self.num_envs:
                raise OptionError(f"Got {len(seed)} seeds for {self.num_envs} envs: give one each.")
            return [require_seed(one) for one in seed]
        first = require_seed(seed)
        if first is None:
            return [None] * self.num_envs
        return list(range(first, first + self.num_envs))

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return an attribute, or a method's result, as an item per env. A method runs once.

        Args:
            name: Of the method or attribute.
            args: For the method.
            kwargs: For the method.

        Raises:
            AttributeError: There is none of that name.
            OptionError: It is `reset`, `step` or `close`.
        """
        if name in ("reset", "step", "close"):
            raise OptionError(
                f"{name} is for the whole vector env: use envs.{name}(...), not call."
            )
        found = getattr(self, _OWN_NAMES.get(name, name))
        value = found(*args, **kwargs) if callable(found) else found
        if value is not None and (name == "render" or name in self.per_env_names):
            return tuple(value[env] for env in range(self.num_envs))
        return (value,) * self.num_envs

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """The same as `call(name)`, as in Gymnasium.

        Args:
            name: Of the attribute.
        """
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Assign an attribute for each env.

        Args:
            name: Of an attribute that the vector env has.
            values: A list or tuple with one for each env; anything else is for all.

        Raises:
            OptionError: There are too few or too many, or the vector env could not obey them.
        """
        each = list(values) if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(each) != self.num_envs:
            raise OptionError(f"Got {len(each)} values for {self.num_envs} envs: give one each.")
        own = _OWN_NAMES.get(name, name)
        if name in self.per_env_names:
            setattr(self, name, each)
        elif name in _FIXED or hasattr(getattr(self, "options", None), name):
            raise OptionError(f"{name} cannot be assigned. Give it when you make the vector env.")
        elif not hasattr(self, own):
            hint = suggest(name, [*self.per_env_names, "max_episode_steps"])
            raise OptionError(f"This batch has no attribute {name!r} to assign. {hint}")
        elif not all(one is each[0] or np.array_equal(one, each[0]) for one in each):
            raise OptionError(
                f"All envs of a native batch share one {name}. For one each, make it with "
                'vectorization_mode="sync".'
            )
        elif own == "max_episode_steps":
            self.max_episode_steps = checked_episodes(max_episode_steps=each[0])[1]
        else:
            setattr(self, own, each[0])


class BatchWrapper(VectorWrapper):
    """A `VectorWrapper` that passes on `call`, `get_attr` and `set_attr`, and masked resets.

    Args:
        env: The vector env.
    """

    @functools.cached_property
    def autoreset_mode(self) -> AutoresetMode:
        """The mode of the vector env inside, which TorchRL reads from the outermost wrapper."""
        return autoreset_mode_of(self.env)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of the vector env inside, as `NativeBatch.call` does."""
        if name == "render":
            return tuple(self.render() or [None] * self.num_envs)
        inner: Any = self.unwrapped
        return tuple(inner.call(name, *args, **kwargs))

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return an attribute of the vector env inside, as an item per env."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Assign an attribute of the vector env inside, as `NativeBatch.set_attr` does."""
        inner: Any = self.unwrapped
        inner.set_attr(name, values)


def autoreset_mode_of(envs: Batch) -> AutoresetMode:
    """Return the autoreset mode of any vector env.

    Args:
        envs: It may be wrapped.
    """
    stated = parse_autoreset_mode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
    # Gymnasium's own batches share their metadata with every env of the same class.
    return parse_autoreset_mode(getattr(envs.unwrapped, "autoreset_mode", stated))


def batch_options(options: OptionMap) -> OptionDict:
    """Pick from a user's options those that `NativeBatch` takes.

    Args:
        options: All that `make_env` was given.
    """
    return {name: options[name] for name in BATCH_OPTIONS if name in options}


def with_masks(values: Mapping[str, Any], mask: NDArray[np.bool_]) -> Info:
    """Build an info in Gymnasium's layout: beside each `key`, a `_key` marks the envs that have it.

    Args:
        values: Arrays with a row per env.
        mask: Which envs have them.
    """
    info = {}
    for key, value in values.items():
        info[key] = value
        info[f"_{key}"] = mask.copy()
    return info


def take(batched: Any, index: Any) -> Any:
    """Select some rows of a batched value.

    Args:
        batched: An array, or a dict of them.
        index: Anything that indexes an array.
    """
    if isinstance(batched, dict):
        return {key: take(value, index) for key, value in batched.items()}
    return batched[index]


def final_entries(obs: Observation, info: Info, ended: NDArray[np.bool_]) -> Info:
    """Build the `final_obs` and `final_info` that a `SAME_STEP` batch adds to its info.

    Args:
        obs: The vector env's observation, before any env is reset.
        info: Its values, without masks. They are not copied.
        ended: Which envs are about to be reset.
    """
    final_obs = np.full(len(ended), None, object)
    rows = np.flatnonzero(ended)
    copies = take(obs, rows)
    for position, row in enumerate(rows):
        final_obs[row] = take(copies, position)
    return with_masks({"final_obs": final_obs, "final_info": with_masks(info, ended)}, ended)


def usable_cores() -> int:
    """Count the cores that this process may run on."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1
