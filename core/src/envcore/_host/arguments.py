"""Checks of arguments that the core proper needs. `options` and `batching` pass them on."""

import contextlib
import inspect
import math
import numbers
from collections.abc import Collection, Iterable

from gymnasium.vector import AutoresetMode

from envcore.errors import OptionError, UnknownOptionError, suggest
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked

# A batch that is given no limit may fall back on a default, so it gets one that is never reached.
IS_TRACED = (
    "is a JAX tracer, but this env keeps its own state, and cannot run under jit, vmap or scan. "
    "For pure functions, use envcore.make_jax."
)
ENDLESS = 2**31 - 1

_FOR_BATCHES_ONLY = (
    "It is an option of a batch. For Gymnasium's sync or async one, give gymnasium.make_vec "
    'vector_kwargs={"autoreset_mode": ...}, or use envcore.make_vec.'
)


def reject_unknown(given: Iterable[str], known: Collection[str], owner: str) -> None:
    """Refuse names that are not known, and suggest the nearest.

    Args:
        given: The user's names, or a dict of their options.
        known: The names that exist.
        owner: What they are options of, for the message.

    Raises:
        UnknownOptionError: A name is unknown.
    """
    for name in given:
        if name not in known:
            hint = _FOR_BATCHES_ONLY if name == "autoreset_mode" else suggest(name, known)
            raise UnknownOptionError(
                f"Unknown option {name!r} for {owner} (unexpected keyword argument {name!r}). "
                f"{hint}"
            )


def require_int(name: str, value: Unchecked, minimum: int, maximum: float = math.inf) -> int:
    """Check that a value is an integer in a range, and return it as an `int`. A bool is refused.

    Args:
        name: The option's name, for the message.
        value: What the user gave.
        minimum: The least allowed.
        maximum: The most allowed.

    Raises:
        OptionError: It is no integer, or out of range.
    """
    is_int = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (is_int and minimum <= value <= maximum):
        raise OptionError(f"{name} must be an integer{in_range(minimum, maximum)}, not {value!r}.")
    return int(value)


def defaults_in_signature(creator: object) -> OptionDict:
    """List the arguments of a class or function that have defaults, with those that it inherits.

    A flag whose annotation allows text too is listed with `None`.

    Args:
        creator: The class or function.
    """
    defaults: OptionDict = {}
    for owner in getattr(creator, "__mro__", [creator]):
        parameters: Iterable[inspect.Parameter] = ()
        with contextlib.suppress(TypeError, ValueError):  # it has no signature
            parameters = inspect.signature(owner).parameters.values()
        for one in (one for one in parameters if one.default is not one.empty):
            takes_text = any(word in str(one.annotation) for word in ("str", "Literal"))
            is_either = isinstance(one.default, bool) and takes_text
            defaults.setdefault(one.name, None if is_either else one.default)
        if not any(one.kind is one.VAR_KEYWORD for one in parameters):
            break
    return defaults


def refuse_text_for_flags(given: OptionMap, defaults: OptionMap) -> None:
    """Refuse text where the default is a boolean, since Python would take any, even "no", as true.

    Args:
        given: The user's options.
        defaults: Those of the code that will take them.

    Raises:
        OptionError: One is text.
    """
    for name, value in given.items():
        if isinstance(value, str) and isinstance(defaults.get(name), bool):
            raise OptionError(f"{name} must be true or false, not the text {value!r}.")


def in_range(minimum: float, maximum: float) -> str:
    """Put a range into words, for a message."""
    return f" of at least {minimum}" if maximum == math.inf else f" from {minimum} to {maximum}"


def parse_autoreset_mode(value: Unchecked) -> AutoresetMode:
    """Convert an autoreset mode to Gymnasium's enum.

    Args:
        value: The enum, or a string such as `"SameStep"` or `"same_step"`.

    Raises:
        OptionError: It names no mode.
    """
    for mode in AutoresetMode:
        if value is mode or str(value).replace("_", "").lower() == mode.value.lower():
            return mode
    valid = ", ".join(repr(mode.value) for mode in AutoresetMode)
    raise OptionError(f"autoreset_mode must be one of {valid}, not {value!r}.")


def checked_limit(value: Unchecked) -> int | None:
    """Check `max_episode_steps`: `None` for the id's own limit, -1 for none, or a count."""
    if value is None:
        return None
    if isinstance(value, numbers.Integral) and value == -1:
        return -1
    return require_int("max_episode_steps", value, minimum=1)


def with_batch_limit(options: OptionMap, own_limit: int | None) -> OptionDict:
    """Return options in which the time limit is a positive count, or is absent.

    A native batch then need not know what `None` and -1 mean.
    """
    rest = dict(options)
    limit = checked_limit(rest.pop("max_episode_steps", None)) or own_limit
    if limit == -1:
        limit = own_limit and ENDLESS
    return rest if limit is None else {**rest, "max_episode_steps": limit}
