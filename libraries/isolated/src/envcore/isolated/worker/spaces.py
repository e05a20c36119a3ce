"""Describes a space as plain data, which any Gymnasium from 0.29 on can rebuild."""

from __future__ import annotations

from typing import Any

from gymnasium import spaces

from .refusals import UnsupportedError

_ARGUMENTS = {
    "Box": ("low", "high", "shape", "dtype"),
    "Discrete": ("n", "start"),
    "MultiDiscrete": ("nvec", "dtype", "start"),
    "MultiBinary": ("n",),
    "Text": ("max_length", "min_length", "charset"),
}


def described(space: Any, place: str) -> list[Any]:
    """Turn a space into its class's name and its arguments. `place` names it in a message."""
    if isinstance(space, spaces.Dict):
        return ["Dict", [[k, described(one, f"{place}[{k!r}]")] for k, one in space.spaces.items()]]
    if isinstance(space, spaces.Tuple):
        return ["Tuple", [described(one, f"{place}[{i}]") for i, one in enumerate(space.spaces)]]
    for kind, names in _ARGUMENTS.items():
        if isinstance(space, getattr(spaces, kind)):
            return [kind, {name: _argument(space, name) for name in names}]
    raise UnsupportedError(
        f"Its {place} is a {type(space).__name__}, and only these spaces can be passed to another "
        f"Python: Dict, Tuple, {', '.join(_ARGUMENTS)}. In a module of your own, register an id "
        "whose wrapper drops or converts that part, such as Gymnasium's FilterObservation, and "
        "give that as id=MODULE:Name-v0."
    )


def _argument(space: Any, name: str) -> Any:
    if name == "charset":
        return "".join(space.character_list)
    return space.dtype.str if name == "dtype" else getattr(space, name)


def space_from(description: list[Any]) -> Any:
    """Rebuild a space from what `described` gave."""
    kind, content = description
    if kind == "Dict":
        return spaces.Dict([(key, space_from(part)) for key, part in content])
    if kind == "Tuple":
        return spaces.Tuple([space_from(part) for part in content])
    return getattr(spaces, kind)(**content)
