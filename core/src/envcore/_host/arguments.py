"""The checks that `make_vec` needs too. Plugins get them from `options` and `batching`."""

import math
import numbers
from collections.abc import Collection, Iterable
from typing import Any

from gymnasium.vector import AutoresetMode

from envcore.errors import OptionError, suggest


def reject_unknown(given: Iterable[str], known: Collection[str], owner: str) -> None:
    for name in given:
        if name not in known:
            raise OptionError(f"Unknown option {name!r} for {owner}. {suggest(name, known)}")


def require_int(name: str, value: Any, minimum: int, maximum: float = math.inf) -> int:
    is_int = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (is_int and minimum <= value <= maximum):
        raise OptionError(f"{name} must be an integer{in_range(minimum, maximum)}, not {value!r}.")
    return int(value)


def in_range(minimum: float, maximum: float) -> str:
    return f" of at least {minimum}" if maximum == math.inf else f" from {minimum} to {maximum}"


def parse_autoreset_mode(value: Any) -> AutoresetMode:
    """The enum, from itself or from a string such as `"SameStep"` or `"same_step"`."""
    for mode in AutoresetMode:
        if value is mode or str(value).replace("_", "").lower() == mode.value.lower():
            return mode
    valid = ", ".join(repr(mode.value) for mode in AutoresetMode)
    raise OptionError(f"autoreset_mode must be one of {valid}, not {value!r}.")
