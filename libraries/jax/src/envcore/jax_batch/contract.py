"""Checks that a user's `reset` and `step` are what a batch needs, before anything compiles."""

import functools
import sysconfig
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from envcore.errors import EnvcoreError, OptionError
from envcore.jax_batch.dynamics import KEY, counted_step
from envcore.jax_batch.task import JaxTask, State
from envcore.toolkit.hosting import EXTRAS

_FIELDS = ("obs", "reward", "done", "metrics")
_OURS = ("envcore", *(f"envcore_{extra}" for extra in EXTRAS))
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def check_contract(task: JaxTask, actuators: int | None = None) -> None:
    """Trace a task's `reset` and `step`, and name in one sentence what is wrong with them.

    Args:
        task: One that a user wrote.
        actuators: How many its model has, as a hint if the action does not fit.

    Raises:
        OptionError: One raises, or their states are incomplete or unlike each other.
    """
    hint = ""
    if actuators not in (None, task.action_size):
        hint = f"; its action_size is {task.action_size}, and its model has {actuators} actuator(s)"
    first = _traced(task, "reset", "", KEY)
    action = jax.ShapeDtypeStruct((task.action_size,), jnp.result_type(float))
    before, after = _shapes(first), _shapes(_traced(task, "step", hint, first, action))
    for path in {**after, **before}:
        if path not in before or path not in after:
            has, lacks = ("reset", "step") if path in before else ("step", "reset")
            raise OptionError(
                f"{task.name}'s {has} sets state{path}, but its {lacks} does not: set it in both."
            )
        if before[path] != after[path]:
            raise OptionError(
                f"{task.name}'s state{path} has the shape {before[path]} after reset, but "
                f"{after[path]} after step{hint}: give it one shape."
            )


def _traced(task: JaxTask, method: str, hint: str, *arguments: Any) -> State:
    try:
        function = task.reset if method == "reset" else functools.partial(counted_step, task, 0)
        state = jax.eval_shape(lambda *given: function(*given), *arguments)
    except EnvcoreError:
        raise
    except Exception as error:
        raise OptionError(f"{task.name}'s {method} raised {blame(error)}{hint}.") from error
    returns = f"{task.name}'s {method} must return a state"
    if missing := [name for name in _FIELDS if not hasattr(state, name)]:
        raise OptionError(f"{returns} with {missing[0]}, not a {type(state).__name__}.")
    for name in ("reward", "done"):
        if (shape := getattr(getattr(state, name), "shape", None)) != ():
            raise OptionError(f"{returns} whose {name} is one number, not of the shape {shape}.")
    if not _is_observation(state.obs):
        raise OptionError(f"{returns} whose obs is an array, or a dict of arrays.")
    metrics = state.metrics
    if not (isinstance(metrics, Mapping) and all(hasattr(v, "shape") for v in metrics.values())):
        raise OptionError(f"{returns} whose metrics are a dict of numbers.")
    return state


def _is_observation(obs: object) -> bool:
    if isinstance(obs, dict):
        return bool(obs) and all(map(_is_observation, obs.values()))
    return hasattr(obs, "shape")


def _shapes(state: State) -> dict[str, tuple[int, ...]]:
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path): leaf.shape for path, leaf in leaves}


def blame(error: BaseException) -> str:
    """Give an error's type and first sentence, with the last line of the user's code that ran.

    Args:
        error: One that was raised while JAX traced that code.
    """
    text = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".:")
    place = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "")
        is_ours = package.partition(".")[0] in _OURS and ".user_files." not in package
        if not (is_ours or frame.f_code.co_filename.startswith(_LIBRARIES)):
            place = f" ({Path(frame.f_code.co_filename).name}, line {line})"
    return f"{type(error).__name__}: {text}{place}"
