"""What a check is given, and the comparisons that checks share."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from envcore import api
from envcore._host.isolation import allow_seconds
from envcore._host.registry import REGISTRY
from envcore.catalog import KitSetup
from envcore.errors import summarize
from envcore.toolkit.aliases import OptionMap, Unchecked
from envcore.toolkit.trees import leaves, to_numpy

BATCH_SIZE = 2


class Broken(Exception):
    """A check has failed. The message says what it saw."""


class CannotRun(Exception):
    """A check cannot run here. The message says why."""


@dataclass(frozen=True)
class Check:
    """One check of the kit, with the remedy for a failure.

    One that is not `required` is advice, which fails only a strict run. `applies` says whether a
    subject gets this check, and must not make an env.
    """

    name: str
    run: Callable[["Subject"], None]
    remedy: str
    required: bool = True
    applies: Callable[["Subject"], bool] = lambda subject: True


def expect(condition: object, seen: str) -> None:
    """Fail the check, unless a condition holds.

    Args:
        condition: What should be true.
        seen: The message if it is not.
    """
    if not condition:
        raise Broken(seen)


def raised_by(call: Callable[[], object], what: str) -> Exception:
    """Return the error that a call raises. Fail the check if it raises none."""
    try:
        call()
    except Exception as error:
        return error
    raise Broken(f"{what} was accepted.")


def expect_value_error(call: Callable[[], object], what: str) -> Exception:
    """Return the `ValueError` that a call raises. Fail the check otherwise."""
    error = raised_by(call, what)
    expect(isinstance(error, ValueError), f"{what} raised {summarize(error)}, not a ValueError.")
    return error


def same(ours: Any, theirs: Any, tolerance: float = 0.0) -> bool:
    """Return whether two results are equal, to within a tolerance for floats."""

    def close(a: Any, b: Any) -> bool:
        if a.dtype == object and a.ndim and a.shape == b.shape:
            return same(a.tolist(), b.tolist(), tolerance)
        if a.shape != b.shape or a.dtype.kind not in "fc":
            return bool(np.array_equal(a, b))
        return bool(np.allclose(a, b, tolerance, tolerance, equal_nan=True))

    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(
            same(ours[k], theirs[k], tolerance) for k in ours
        )
    if isinstance(ours, tuple | list) and isinstance(theirs, tuple | list):
        return len(ours) == len(theirs) and all(
            same(a, b, tolerance) for a, b in zip(ours, theirs, strict=True)
        )
    return close(to_numpy(ours), to_numpy(theirs))


def arrays_in(result: Any) -> list[Any]:
    """List the NumPy arrays of numbers in a result."""
    return [
        leaf for leaf in leaves(result) if isinstance(leaf, np.ndarray) and leaf.dtype != object
    ]


def actions_for(env: Any, count: int) -> list[Any]:
    """Sample some actions for an env, the same ones every time."""
    space = copy.deepcopy(env.action_space)
    space.seed(0)
    return [space.sample() for _ in range(count)]


def play(env: Any, steps: int, seed: int = 0) -> Iterator[Any]:
    """Yield what each `reset` and `step` returns, restarting episodes where the env does not."""
    yield env.reset(seed=seed)
    manual = getattr(env.metadata.get("autoreset_mode"), "name", "") == "DISABLED"
    for action in actions_for(env, steps):
        result = env.step(action)
        ended = np.logical_or(result[2], result[3])
        yield result
        if not hasattr(env, "num_envs") and ended:
            yield env.reset()
        elif hasattr(env, "num_envs") and manual and ended.any():
            yield env.reset(options={"reset_mask": ended})


@dataclass(frozen=True)
class Subject:
    """A plugin, or one of its envs, wrappers or views."""

    kind: str
    name: str
    options: OptionMap = field(default_factory=dict, hash=False)  # the user's

    @property
    def is_vectorized(self) -> bool:
        """Whether this id has a vector env of its own."""
        return REGISTRY.env_info(self.name).vectorized

    @property
    def is_deterministic(self) -> bool:
        """Whether a seed decides this id's episodes."""
        return not REGISTRY.env_info(self.name).nondeterministic

    @property
    def sizes(self) -> list[int | None]:
        """The values of `num_envs` to try."""
        return [None, BATCH_SIZE] if self.is_vectorized else [None]

    @contextlib.contextmanager
    def setup(self, num_envs: int | None = None) -> Iterator[KitSetup]:
        """Yield the plugin's `KitSetup`, with the user's options, while any peer of it runs."""
        owner = REGISTRY.plugin(self.name.partition("/")[0])
        hooks = owner and owner.hooks
        given = REGISTRY.call(hooks, "kit_setup", name=self.name, num_envs=num_envs) or KitSetup()
        with contextlib.nullcontext(given) if isinstance(given, KitSetup) else given as setup:
            if setup.skip:
                raise CannotRun(setup.skip)
            if setup.seconds:
                allow_seconds(setup.seconds)
            yield replace(setup, options={**setup.options, **self.options})

    @contextlib.contextmanager
    def make(self, num_envs: int | None = None, **options: Unchecked) -> Iterator[Any]:
        """Yield this env, or a vector env of it, and close it afterwards."""
        with self.setup(num_envs) as setup:
            options = {**setup.options, **options}
            env: Any
            if num_envs is None:
                env = api.make(self.name, disable_env_checker=True, **options)
            else:
                env = api.make_vec(self.name, num_envs, **options)
            with contextlib.closing(env):
                yield env
