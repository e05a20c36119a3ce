"""Finds a policy's factory by name, and reports the policy's faults with the episodes' seeds."""

import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from envcore.errors import EnvcoreError, PolicyError, suggest, summarize
from envcore.evaluation.random_policy import random_policy
from envcore.evaluation.settings import Settings
from envcore.toolkit.trees import map_leaves, to_numpy


def load_factory(policy: str | Callable[..., Any]) -> Callable[..., Any]:
    if callable(policy):
        return policy
    if policy == "random":
        return random_policy
    place, _, name = str(policy).rpartition(":")
    if not (place and name):
        raise PolicyError(f"A policy is random, module:name or file.py:name, not {policy!r}.")
    try:
        module = _import_file(Path(place)) if place.endswith(".py") else _import_module(place)
    except (Exception, SystemExit) as error:
        raise PolicyError(f"Cannot import the policy {policy}: {_explain(error)}") from error
    factory = getattr(module, name, None)
    if not callable(factory):
        public = [known for known in getattr(module, "__all__", vars(module)) if known[0] != "_"]
        raise PolicyError(f"{place} has no function {name!r}. {suggest(name, public)}")
    return factory  # type: ignore[no-any-return]


def _import_module(name: str) -> Any:
    if str(Path.cwd()) not in sys.path:  # as `python -m` has it, and an installed command has not
        sys.path.append(str(Path.cwd()))
    return importlib.import_module(name)


def _import_file(path: Path) -> Any:
    path = path.expanduser().resolve(strict=True)
    spec = importlib.util.spec_from_file_location(f"envcore_policy_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _explain(error: BaseException) -> str:
    if isinstance(error, EnvcoreError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{summarize(error)} ({Path(frame.filename).name}, line {frame.lineno})"


def _name_seeds(seeds: Sequence[int | None]) -> str:
    running = [str(seed) for seed in seeds if seed is not None]
    more = ", ..." if len(running) > 16 else ""
    return f"seed{'s' * (len(running) > 1)} {', '.join(running[:16])}{more}"


class CheckedPolicy:
    """A user's policy. `seeds` holds the seed of each env's episode, or `None` if it idles."""

    def __init__(
        self, factory: Callable[..., Any], envs: "VectorEnv[Any, Any, Any]", settings: Settings
    ) -> None:
        self.seeds: list[int | None] = [None] * envs.num_envs
        self._action_steps = settings.action_steps
        envs.action_space.seed(0)
        self._filler = envs.action_space.sample()
        try:
            wanted = inspect.signature(factory).parameters
            steps = {
                name: getattr(settings, name)
                for name in ("obs_steps", "action_steps")
                if name in wanted
            }
            self._policy = factory(envs, **steps, **settings.policy_options)
        except Exception as error:
            raise PolicyError(f"The policy's factory failed: {_explain(error)}") from error
        if not callable(self._policy):
            raise PolicyError(
                f"The policy's factory returned {type(self._policy).__name__}. It is given the "
                "batched env, and must return a function from observations to actions."
            )

    def _guarded(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            raise PolicyError(
                f"The policy failed on {_name_seeds(self.seeds)}: {_explain(error)}"
            ) from error

    def reset(self, envs: NDArray[np.int64], seeds: list[int]) -> None:
        for env, seed in zip(envs.tolist(), seeds, strict=True):
            self.seeds[env] = seed
        if hasattr(self._policy, "reset"):
            self._guarded(self._policy.reset, envs.copy(), list(seeds))

    def retire(self, envs: NDArray[np.int64]) -> None:
        if hasattr(self._policy, "retire"):
            self._guarded(self._policy.retire, envs.copy())
        for env in envs.tolist():
            self.seeds[env] = None

    def act(self, obs: Any) -> Any:
        """Actions with an axis of steps after that of envs."""
        actions = self._guarded(self._policy, obs)
        try:
            return map_leaves(self._checked, self._filler, actions)
        except (TypeError, ValueError, KeyError, IndexError) as error:
            raise PolicyError(
                f"On {_name_seeds(self.seeds)} the policy returned {actions!r:.80}, which is not "
                f"a batch of actions ({summarize(error)})."
            ) from error

    def _checked(self, filler: NDArray[Any], given: Any) -> NDArray[Any]:
        actions, steps = to_numpy(given), self._action_steps
        if not np.can_cast(actions.dtype, filler.dtype, "same_kind") and (actions % 1 != 0).any():
            raise ValueError(f"this env takes {filler.dtype}")
        if actions.shape == filler.shape and steps == 1:
            actions = actions[:, None]
        found = actions.shape
        if (
            len(found) != filler.ndim + 1
            or (found[0], *found[2:]) != filler.shape
            or found[1] < steps
        ):
            shape = filler.shape if steps == 1 else (len(filler), steps, *filler.shape[1:])
            raise PolicyError(
                f"On {_name_seeds(self.seeds)} the policy returned shape {found}, not {shape}."
            )
        actions = actions[:, :steps]
        if not np.isfinite(actions).all():
            actions = actions.copy()
            for env in np.unique(np.argwhere(~np.isfinite(actions))[:, 0]):
                if self.seeds[env] is not None:
                    raise PolicyError(
                        f"On seed {self.seeds[env]} the policy returned {actions[env].squeeze()}, "
                        "which is not finite."
                    )
                actions[env] = filler[env]
        return actions if filler.dtype.kind == "f" else actions.astype(filler.dtype)
