"""Walks observations and actions, which are arrays, or dicts and tuples of them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from envcore.toolkit.aliases import NumpyArray

__all__ = ["Tree", "flatten", "leaves", "map_leaves", "to_numpy"]


Tree: TypeAlias = Any  # its structure follows a space, which a type checker cannot see


def map_leaves(function: Callable[..., object], tree: Tree, *others: Tree) -> Tree:
    """Apply a function to each leaf, and return a tree of the same structure.

    Args:
        function: Takes a leaf of each tree.
        tree: Dicts and tuples are branches; all else is a leaf.
        others: Trees that have the branches of `tree`.

    Raises:
        KeyError, ValueError: One of `others` lacks a branch.
    """
    if isinstance(tree, Mapping):
        return {key: map_leaves(function, tree[key], *(o[key] for o in others)) for key in tree}
    if isinstance(tree, tuple):
        return tuple(map_leaves(function, *items) for items in zip(tree, *others, strict=True))
    return function(tree, *others)


def leaves(tree: Tree) -> list[Any]:
    """List the leaves of a tree, in order.

    Args:
        tree: Dicts and tuples are branches; all else is a leaf.
    """
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def to_numpy(array: object) -> NumpyArray:
    """Convert to a NumPy array, which may share its memory with the argument.

    Args:
        array: From NumPy, JAX or torch, on any device. Torch's bfloat16 becomes float32.
    """
    if hasattr(array, "detach"):
        tensor = array.detach().cpu()
        return np.asarray(tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor)
    return np.asarray(array)


def flatten(nested: Tree) -> Iterator[tuple[str, Any]]:
    """Yield the entries of nested mappings, with dotted keys.

    Args:
        nested: Anything with `items`, such as a dict or a `ConfigDict`.
    """
    for key, value in nested.items():
        if hasattr(value, "items"):
            yield from ((f"{key}.{inner}", one) for inner, one in flatten(value))
        else:
            yield str(key), value
