"""The checks that `make_vec` needs too. Plugins get them from `options` and `batching`."""

import math
import numbers
from collections.abc import Collection, Iterable
from typing import Any

from gymnasium.vector import AutoresetMode

from envcore.errors import OptionError, suggest


def reject_unknown(given: Iterable[str], known: Collection[str], owner: str) -> None:
    """Refuse names that are not known, and suggest the nearest.

    Args:
        given: The user's names, or a dict of their options.
        known: The names that exist.
        owner: What they are options of, for the message.

    Raises:
        OptionError: A name is unknown.
    """
    for name in given:
        if name not in known:
            raise OptionError(f"Unknown option {name!r} for {owner}. {suggest(name, known)}")


def require_int(name: str, value: Any, minimum: int, maximum: float = math.inf) -> int:
    """An integer, as a Python `int`. A bool is not one.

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


def in_range(minimum: float, maximum: float) -> str:
    return f" of at least {minimum}" if maximum == math.inf else f" from {minimum} to {maximum}"


def parse_autoreset_mode(value: Any) -> AutoresetMode:
    """Gymnasium's enum for an autoreset mode.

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
