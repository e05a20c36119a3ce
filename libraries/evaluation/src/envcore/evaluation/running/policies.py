"""Calls a user's policy, and reports its faults with the episodes' seeds."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from envcore.errors import NoChunksError, OptionError, PolicyError, summarize
from envcore.evaluation.abilities import ReadsSomeInfo, takes_info
from envcore.evaluation.running.faults import name_seeds
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.user_files import file_of, siblings_first
from envcore.options import defaults_in_signature, refuse_text_for_flags
from envcore.toolkit.aliases import (
    Action,
    Batch,
    Info,
    NumpyArray,
    Observation,
    OptionDict,
    PolicyFactory,
)
from envcore.toolkit.definitions import explain
from envcore.toolkit.trees import map_leaves, to_numpy

_NEEDS_CHUNKS = (
    " --latency-steps drops the first actions of each answer, so it needs a policy that gives "
    "chunks. To delay the actions of any policy, use --action-delay (action_delay=)."
)


def _takes_two(method: Callable[..., Any]) -> bool:
    try:
        inspect.signature(method).bind(None, None)
    except TypeError:
        return False
    return True


def _require_seeded_info(read: Collection[str] | None, settings: Settings) -> None:
    if keys := [key for key in settings.plan.unseeded_info if read is None or key in read]:
        raise OptionError(
            f"The policy reads the info, but {settings.env_id} gave a different {', '.join(keys)} "
            "there for the same seed and actions. So a run could not be repeated. Make its "
            "reset(seed=...) seed all that it draws, or score it on one env, as independent draws, "
            "with --unseeded (unseeded=True)."
        )


class CheckedPolicy:
    """A user's policy, whose actions are checked and whose errors name the episodes' seeds.

    `seeds` holds the seed of each env's episode, or `None` for an idle env. `resets_all` says that
    the policy's `reset` takes no arguments, and so forgets every env's episode. `info_keys` are
    the entries of the info that it reads, or `None` for all.
    """

    def __init__(self, factory: PolicyFactory, envs: Batch, settings: Settings) -> None:
        self.seeds: list[int | None] = [None] * envs.num_envs
        self._latency, self._files = settings.latency_steps, settings.files
        self._action_steps = settings.action_steps + self._latency
        envs.action_space.seed(0)
        self._filler = envs.action_space.sample()
        try:
            refuse_text_for_flags(settings.policy_options, defaults_in_signature(factory))
            wanted = inspect.signature(factory).parameters
            offered = {"obs_steps": settings.obs_steps, "action_steps": self._action_steps}
            given: OptionDict = {name: count for name, count in offered.items() if name in wanted}
            if "task" in list(wanted)[1:] and "task" not in settings.policy_options:
                given["task"] = settings.task or settings.env_id
            file = file_of(getattr(factory, "__module__", None) or "")
            with siblings_first(file) if file else contextlib.nullcontext():
                self._policy = factory(envs, **given, **settings.policy_options)
        except (Exception, SystemExit) as error:
            hint = self._latency_hint(error)
            raise PolicyError(f"The policy's factory failed: {explain(error)}{hint}") from error
        if not callable(self._policy):
            raise PolicyError(
                f"The policy's factory returned {type(self._policy).__name__}. It is given the "
                "batched env, and must return a function from observations to actions."
            )
        self.resets_all = hasattr(self._policy, "reset") and not _takes_two(self._policy.reset)
        self._takes_info = takes_info(self._policy)
        self.info_keys: Collection[str] | None = None if self._takes_info else ()
        if self._takes_info and isinstance(self._policy, ReadsSomeInfo):
            self.info_keys = self._policy.info_keys
        _require_seeded_info(self.info_keys, settings)

    def _latency_hint(self, fault: BaseException | None = None) -> str:
        """Point to the other kind of delay, if a fault is the policy's lack of chunks."""
        lacks_chunks = fault is None or isinstance(fault, NoChunksError)
        return _NEEDS_CHUNKS if self._latency and lacks_chunks else ""

    def _guarded(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._files.watching(is_acting=True):
            try:
                return function(*arguments)
            except (Exception, SystemExit) as error:
                raise PolicyError(
                    f"The policy failed on {name_seeds(self.seeds)}: {explain(error)}"
                    f"{self._latency_hint(error)}"
                ) from error

    def reset(self, envs: NDArray[np.int64], seeds: list[int]) -> None:
        """Tell the policy that these envs begin the episodes of these seeds."""
        for env, seed in zip(envs.tolist(), seeds, strict=True):
            self.seeds[env] = seed
        if hasattr(self._policy, "reset"):
            self._guarded(self._policy.reset, *() if self.resets_all else (envs.copy(), [*seeds]))

    def retire(self, envs: NDArray[np.int64]) -> None:
        """Tell the policy that these envs have ended their episodes."""
        if hasattr(self._policy, "retire"):
            self._guarded(self._policy.retire, envs.copy())
        for env in envs.tolist():
            self.seeds[env] = None

    def reads_next_pictures(self) -> bool:
        """Tell whether the pictures of the policy's next call may matter."""
        ask = getattr(self._policy, "reads_next_pictures", None)
        return ask is None or bool(self._guarded(ask))

    def act(self, obs: Observation, info: Info) -> Action:
        """Ask the policy for actions, and return them with the shape (envs, steps, ...)."""
        policy = functools.partial(self._policy, info=info) if self._takes_info else self._policy
        actions = self._guarded(policy, obs)
        try:
            return map_leaves(self._checked, self._filler, actions)
        except (TypeError, ValueError, KeyError, IndexError) as error:
            raise PolicyError(
                f"On {name_seeds(self.seeds)} the policy returned {actions!r:.80}, which is not "
                f"a batch of actions ({summarize(error)})."
            ) from error

    def _checked(self, filler: NumpyArray, given: Action) -> NumpyArray:
        """Check one array of actions against `filler`, a valid batch that idle envs may take."""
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
                f"On {name_seeds(self.seeds)} the policy returned shape {found}, not {shape}."
                f"{self._latency_hint()}"
            )
        actions = actions[:, self._latency : steps]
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
