"""Checks for the options that users pass to envs, wrappers and views."""

import copy
import dataclasses
import math
import numbers
import sys
from collections.abc import Collection, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from envcore._host.arguments import (
    IS_TRACED,
    defaults_in_signature,
    in_range,
    refuse_text_for_flags,
    reject_unknown,
    require_int,
)
from envcore.errors import OptionError, suggest
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked

__all__ = [
    "Frozen",
    "defaults_in_signature",
    "defaults_of",
    "freeze",
    "parse_options",
    "refuse_text_for_flags",
    "reject_unknown",
    "require_array",
    "require_bool",
    "require_choice",
    "require_int",
    "require_number",
    "require_positive",
    "require_seed",
]

T = TypeVar("T")


def parse_options(cls: type[T], given: OptionMap, owner: str, also_known: Iterable[str] = ()) -> T:
    """Build a dataclass of options.

    Args:
        cls: The dataclass. It checks its values in `__post_init__`.
        given: The user's options.
        owner: What they are options of, for the message.
        also_known: Names that are accepted, and left to the caller.

    Raises:
        OptionError: A name is unknown.
    """
    names = [field.name for field in dataclasses.fields(cls) if field.init]  # type: ignore[arg-type]
    reject_unknown(given, [*names, *also_known], owner)
    return cls(**{name: value for name, value in given.items() if name in names})


def require_number(name: str, value: Unchecked, minimum: float, maximum: float = math.inf) -> float:
    """Check that a value is a finite number in a range, and return it as a `float`.

    Args:
        name: The option's name, for the message.
        value: What the user gave.
        minimum: The least allowed.
        maximum: The most allowed.

    Raises:
        OptionError: It is no finite number, or out of range.
    """
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and minimum <= value <= maximum):
        raise OptionError(
            f"{name} must be a finite number{in_range(minimum, maximum)}, not {value!r}."
        )
    return float(value)


def require_positive(name: str, value: Unchecked) -> float:
    """Check that a value is a finite number above 0, and return it as a `float`.

    Args:
        name: The option's name, for the message.
        value: What the user gave.

    Raises:
        OptionError: It is anything else.
    """
    if not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
        raise OptionError(f"{name} must be a finite number above 0, not {value!r}.")
    return float(value)


def require_bool(name: str, value: Unchecked) -> bool:
    """Check that a value is a Python or NumPy bool, 0 or 1, and return it as a `bool`.

    Args:
        name: The option's name, for the message.
        value: What the user gave.

    Raises:
        OptionError: It is anything else.
    """
    if not (isinstance(value, numbers.Integral | np.bool_) and value in (0, 1)):
        raise OptionError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def require_choice(name: str, value: Unchecked, choices: Collection[str | None]) -> None:
    """Refuse what is not one of a few strings, and suggest the nearest.

    Args:
        name: The option's name, for the message.
        value: What the user gave.
        choices: The strings allowed, and perhaps `None`.

    Raises:
        OptionError: It is not among them.
    """
    if not isinstance(value, str | None) or value not in choices:
        valid = ", ".join(map(repr, choices))
        hint = suggest(value, [choice for choice in choices if choice])
        nearest = f" {hint}" if hint.startswith("Did") else ""
        raise OptionError(f"{name} must be one of {valid}, not {value!r}.{nearest}")


def require_array(
    name: str, value: Unchecked, shapes: Collection[tuple[int, ...]], limit: float = math.inf
) -> NDArray[np.float64]:
    """Check that a value is finite numbers of an allowed shape, and return a float64 copy.

    Args:
        name: The option's name, for the message.
        value: What the user gave.
        shapes: The shapes allowed.
        limit: The largest magnitude allowed.

    Raises:
        OptionError: The shape or a number is not allowed.
    """

    def wanted() -> str:
        return f"{name} must be numbers of shape {' or '.join(map(str, shapes))}"

    try:
        array = np.array(value, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise OptionError(f"{wanted()}, not {value!r}.") from error
    if array.shape not in shapes:
        raise OptionError(f"{wanted()}, not of shape {array.shape}.")
    if not (math.isfinite(largest := np.abs(array).max(initial=0)) and largest <= limit):
        within = f" and within ±{limit:g}" if limit < math.inf else ""
        raise OptionError(f"{name} must be finite{within}, not {array}.")
    return array


def require_seed(seed: Unchecked) -> int | None:
    """Check that a value is a seed or `None`, and return it as an `int` or `None`.

    Args:
        seed: What `reset` was given.

    Raises:
        OptionError: It is negative, or no integer.
    """
    if type(seed).__name__.endswith("Tracer"):
        raise OptionError(f"The seed {IS_TRACED}")
    return None if seed is None else require_int("seed", seed, minimum=0)


@dataclasses.dataclass(frozen=True)
class Frozen:
    """Options as a key for a cache. They are equal when their text is."""

    text: str
    value: dict[str, Any] = dataclasses.field(compare=False)


def freeze(options: OptionMap) -> Frozen:
    """Make a hashable deep copy of options, to serve as the key of a cache.

    Args:
        options: Their order does not matter.
    """
    value = copy.deepcopy(dict(sorted(options.items())))
    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        return Frozen(repr(value), value)


def defaults_of(*classes: type) -> OptionDict:
    """List options with their defaults, for the `describe_options` hook.

    Args:
        classes: Dataclasses of options.
    """
    return {
        field.name: field.default
        for cls in classes
        for field in dataclasses.fields(cls)
        if field.init
    }
