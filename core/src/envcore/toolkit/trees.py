"""Observations and actions are arrays, or dicts and tuples of them."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def map_leaves(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    if isinstance(tree, Mapping):
        return {key: map_leaves(function, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, tuple):
        return tuple(map_leaves(function, *items) for items in zip(tree, *others, strict=True))
    return function(tree, *others)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def to_numpy(array: Any) -> NDArray[Any]:
    """From NumPy, JAX or torch, on any device."""
    return np.asarray(array.detach().cpu() if hasattr(array, "detach") else array)
