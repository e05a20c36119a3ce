"""Describes a space as plain data, which any Gymnasium from 0.29 on can rebuild."""

from __future__ import annotations

from typing import Any

from gymnasium import spaces

_ARGUMENTS = {
    "Box": ("low", "high", "shape", "dtype"),
    "Discrete": ("n", "start"),
    "MultiDiscrete": ("nvec", "dtype", "start"),
    "MultiBinary": ("n",),
    "Text": ("max_length", "min_length", "charset"),
}


def described(space: Any) -> list[Any]:
    """Turn a space into its class's name and its arguments."""
    if isinstance(space, spaces.Dict):
        return ["Dict", [[key, described(part)] for key, part in space.spaces.items()]]
    if isinstance(space, spaces.Tuple):
        return ["Tuple", [described(part) for part in space.spaces]]
    for kind, names in _ARGUMENTS.items():
        if isinstance(space, getattr(spaces, kind)):
            return [kind, {name: _argument(space, name) for name in names}]
    raise TypeError(
        f"A {type(space).__name__} space cannot be passed to another Python. Wrap the env, so that "
        f"it has only these: Dict, Tuple, {', '.join(_ARGUMENTS)}."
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
