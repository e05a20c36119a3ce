"""Decides an env's time limit, and keeps Gymnasium's `TimeLimit` wrapper in step with the env.

A single env's limit has one owner, that wrapper, and a native batch's is the batch itself. But
Gymnasium tells an env neither whether the user gave a limit, nor which wrapper enforces it. Both
are in the frames of Gymnasium's own functions, so they are read there. That is no public way, so
each use is first tried on a stand-in, and a Gymnasium on which it does not work is refused.
"""

import ctypes
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import FrameType

import gymnasium
from gymnasium.envs import registration
from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TimeLimit

from envcore._host.arguments import checked_limit
from envcore.errors import SetupError
from envcore.hookspecs import AnyEnv, ChoosesTimeLimit
from envcore.toolkit.aliases import SingleEnv, Unchecked


def explicit_limit(registered: int | None) -> int | None:
    """Return the limit that the running call of `gymnasium.make` was given, if any."""
    _require(_make_works)
    return _explicit_limit(registered)


def settle_single_limit(env: AnyEnv, registered: int | None) -> None:
    """Let an env that `gymnasium.make` is making choose the limit that it is about to get."""
    if isinstance(inner := env.unwrapped, ChoosesTimeLimit):
        _require(_make_works)
        if frame := next(_frames_of(registration.make), None):
            _write_limit(frame, inner.choose_limit(_explicit_limit(registered)) or -1)


def settle_batch_limit(envs: AnyEnv, given: object, registered: int | None) -> None:
    """Tell a new native batch whether its limit is the user's, so that it can choose its own."""
    if isinstance(inner := envs.unwrapped, ChoosesTimeLimit):
        _require(_make_vec_works)
        inner.choose_limit(checked_limit(given) if _was_typed() or given != registered else None)


def wind_time_limits(env: SingleEnv, steps: int) -> None:
    """Set the step count of each `TimeLimit` round an env. Call it in `step`, after `set_state`.

    Args:
        env: The env itself, with no wrapper.
        steps: How many its episode had taken before this one.
    """
    _require(_winding_works)
    _wind(env, steps)


class Restorable:
    """For a single env whose `set_state` sets `restored_steps`, and whose `reset` clears it."""

    restored_steps: int | None = None

    def wind_if_restored(self: Unchecked) -> None:
        """Call this at the start of `step`, so that the episode ends when it would have."""
        if self.restored_steps is not None:
            wind_time_limits(self, self.restored_steps)
            self.restored_steps = None


def _explicit_limit(registered: int | None) -> int | None:
    frame = next(_frames_of(registration.make), None)
    if frame is None:
        return None
    explicit, spec = frame.f_locals["max_episode_steps"], frame.f_locals["env_spec"]
    if explicit is None and (spec.kwargs or spec.max_episode_steps != registered):
        return spec.max_episode_steps or -1  # it is the spec of an env that was made before
    return checked_limit(explicit)


def _write_limit(frame: FrameType, limit: int) -> None:
    frame.f_locals["max_episode_steps"] = limit
    if sys.version_info < (3, 13):  # where `f_locals` is a copy
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))


def _was_typed() -> bool:
    frame = next(_frames_of(registration.make_vec), None)
    return frame is None or "max_episode_steps" in frame.f_locals["kwargs"]


def _wind(env: SingleEnv, steps: int) -> None:
    for frame in _frames_of(TimeLimit.step):
        wrapper = frame.f_locals["self"]
        if wrapper.unwrapped is env:
            wrapper._elapsed_steps = steps


def _frames_of(function: Unchecked) -> Iterator[FrameType]:
    """Yield the running calls of a function in this thread, innermost first."""
    frame, code = inspect.currentframe(), inspect.unwrap(function).__code__
    while frame is not None:
        if frame.f_code is code:
            yield frame
        frame = frame.f_back


@functools.cache
def _require(trial: Callable[[], bool]) -> None:
    refusal = SetupError(
        f"Gymnasium {gymnasium.__version__} keeps time limits in a way that envcore does not know, "
        "or another package has replaced its make, make_vec or TimeLimit. Episodes could end at "
        'the wrong step. Upgrade envcore, or run: pip install "gymnasium==1.4.0"'
    )
    try:
        if trial():
            return
    except Exception as error:
        raise refusal from error
    raise refusal


class _StandIn(gymnasium.Env[object, object]):
    """An env that says, at each step, that it has taken two before."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def step(self, action: object) -> Unchecked:
        _wind(self, 2)
        return 0, 0.0, False, False, {}

    def reset(self, **_: Unchecked) -> Unchecked:
        return 0, {}


def _make_works() -> bool:
    seen = []

    def create(**_: object) -> Unchecked:
        seen.append(_explicit_limit(5))
        _write_limit(next(_frames_of(registration.make)), 3 if seen[-1] else -1)
        return _StandIn()

    spec = registration.EnvSpec("StandIn", create, max_episode_steps=5, disable_env_checker=True)
    specs: Unchecked = [registration.make(spec, limit).spec for limit in (7, None)]
    return seen == [7, None] and [one.max_episode_steps for one in specs] == [3, None]


def _make_vec_works() -> bool:
    seen = []

    def create(**_: object) -> Unchecked:
        seen.append(_was_typed())
        return SyncVectorEnv([_StandIn])

    spec = registration.EnvSpec("StandIn", max_episode_steps=5, vector_entry_point=create)
    registration.make_vec(spec)
    registration.make_vec(spec, max_episode_steps=5)
    return seen == [False, True]


def _winding_works() -> bool:
    ends = []
    for env in (TimeLimit(_StandIn(), 3), TimeLimit(_StandIn(), 4)):
        env.reset()
        ends.append(env.step(0)[3])
    return ends == [True, False]
