"""Decides an env's time limit, and keeps Gymnasium's `TimeLimit` wrapper in step with the env.

A single env's limit has one owner, that wrapper, and a native batch's is the batch itself. But
Gymnasium tells an env neither whether the user gave a limit, nor which wrapper enforces it. Both
are in the frames of Gymnasium's own functions, so they are read there.
"""

import ctypes
import inspect
import sys
from collections.abc import Iterator
from types import FrameType

from gymnasium.envs import registration
from gymnasium.wrappers import TimeLimit

from envcore._host.aliases import SingleEnv
from envcore._host.arguments import checked_limit
from envcore.hookspecs import AnyEnv, ChoosesTimeLimit


def explicit_limit(registered: int | None) -> int | None:
    """Return the limit that the running call of `gymnasium.make` was given, if any."""
    frame = next(_frames_of(registration.make), None)
    if frame is None:
        return None
    explicit, spec = frame.f_locals["max_episode_steps"], frame.f_locals["env_spec"]
    if explicit is None and (spec.kwargs or spec.max_episode_steps != registered):
        return spec.max_episode_steps or -1  # it is the spec of an env that was made before
    return checked_limit(explicit)


def settle_single_limit(env: AnyEnv, registered: int | None) -> None:
    """Let an env that `gymnasium.make` is making choose the limit that it is about to get."""
    frame = next(_frames_of(registration.make), None)
    if frame is None or not isinstance(inner := env.unwrapped, ChoosesTimeLimit):
        return
    limit = inner.choose_limit(explicit_limit(registered))
    frame.f_locals["max_episode_steps"] = limit or -1
    if sys.version_info < (3, 13):  # where `f_locals` is a copy
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))


def settle_batch_limit(envs: AnyEnv, given: object, registered: int | None) -> None:
    """Tell a new native batch whether its limit is the user's, so that it can choose its own."""
    if isinstance(inner := envs.unwrapped, ChoosesTimeLimit):
        frame = next(_frames_of(registration.make_vec), None)
        was_typed = frame is None or "max_episode_steps" in frame.f_locals["kwargs"]
        inner.choose_limit(checked_limit(given) if was_typed or given != registered else None)


def wind_time_limits(env: SingleEnv, steps: int) -> None:
    """Set the step count of each `TimeLimit` round an env. Call it in `step`, after `set_state`.

    Args:
        env: The env itself, with no wrapper.
        steps: How many its episode had taken before this one.
    """
    for frame in _frames_of(TimeLimit.step):
        wrapper = frame.f_locals["self"]
        if wrapper.unwrapped is env:
            wrapper._elapsed_steps = steps


def _frames_of(function: object) -> Iterator[FrameType]:
    """Yield the running calls of a function in this thread, innermost first."""
    frame, code = inspect.currentframe(), getattr(function, "__code__", None)
    while frame is not None:
        if frame.f_code is code:
            yield frame
        frame = frame.f_back
