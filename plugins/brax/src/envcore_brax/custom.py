"""`brax/Custom-v0`: a user's own Brax env."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import brax.envs

from envcore import EnvcoreError, OptionError
from envcore.errors import suggest
from envcore.jax_batch import JaxTask, blame, check_contract, random_fields
from envcore.options import defaults_in_signature, refuse_text_for_flags, reject_unknown
from envcore.toolkit.aliases import OptionDict, Unchecked
from envcore.toolkit.definitions import load_definition
from envcore.toolkit.patching import patched
from envcore_brax import upstream
from envcore_brax.config import TASKS


def find_task(task: Unchecked) -> Callable[..., Any]:
    """Find the option `task`: a class or function, its place as text, or a registered name."""
    if isinstance(task, str) and ":" not in task:
        if task not in brax.envs._envs:
            raise OptionError(
                f"Brax has no task {task!r}. Name one of your own as file.py:Name or module:Name. "
                + suggest(task, brax.envs._envs)
            )
        task = brax.envs._envs[task]
    return find_definition("task", task)


def find_definition(option: str, given: Unchecked) -> Callable[..., Any]:
    """Find a class or function, which may be given as `module:Name` or `file.py:Name`."""
    if isinstance(given, str) and ":" in given:
        return load_definition(given, option)
    if not callable(given):
        raise OptionError(
            f"{option} must be a class or function, module:Name or file.py:Name, not {given!r:.60}."
        )
    return given  # type: ignore[no-any-return]


def stock_name(factory: Callable[..., Any]) -> str | None:
    """Return upstream's name for a class, if it is one of the tasks that have an id."""
    names = (name for name, _ in TASKS.values())
    return next((name for name in names if brax.envs._envs[name] is factory), None)


def options_of(factory: Callable[..., Any]) -> tuple[OptionDict, bool]:
    """List a task's options with their defaults, and say whether it takes others too."""
    parameters = inspect.signature(factory).parameters.values()
    named = [one for one in parameters if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)]
    defaults = {one.name: None if one.default is one.empty else one.default for one in named}
    return defaults, any(one.kind is one.VAR_KEYWORD for one in parameters)


def construct(factory: Callable[..., Any], options: OptionDict, also_known: list[str]) -> Any:
    """Construct a user's env with its options."""
    name, (known, takes_others) = _name_of(factory), options_of(factory)
    if not takes_others:
        reject_unknown(options, [*known, *(set(also_known) - {"backend"})], name)
    refuse_text_for_flags(options, defaults_in_signature(factory))
    try:
        with upstream.loading_quietly():
            env = factory(**options)
    except EnvcoreError:
        raise
    except Exception as error:
        raise OptionError(f"Brax cannot load {name} with {options}: {blame(error)}.") from error
    if not isinstance(env, brax.envs.Env):
        raise OptionError(
            f"The task {name} must give an Env of Brax's, not a {type(env).__name__}."
        )
    return env


def load(
    factory: Callable[..., Any], options: OptionDict, repeat: int, also_known: list[str]
) -> tuple[Any, JaxTask]:
    """Load a user's env anew, since its code or files may have changed, and check it."""
    env = construct(factory, options, also_known)
    upstream.mend_fluids()
    task = upstream.as_task(_name_of(factory), env, repeat)
    check_contract(task, env.sys.act_size() if hasattr(env, "sys") else None)
    return env, task


def randomized(task: JaxTask, env: Any, randomizer: Unchecked) -> JaxTask:
    """Give each env of a task a system of its own, drawn from its seed."""
    if not hasattr(env, "sys"):
        raise OptionError(f"{task.name} has no sys for a randomizer to change.")
    function, system = find_definition("randomizer", randomizer), env.sys
    return dataclasses.replace(
        task,
        randomize=functools.partial(random_fields, function, system),
        use_params=lambda fields: patched(env.unwrapped, "sys", env.sys.tree_replace(dict(fields))),
    )


def _name_of(factory: Callable[..., Any]) -> str:
    called = getattr(factory, "func", factory)
    return str(getattr(called, "__name__", type(called).__name__))
