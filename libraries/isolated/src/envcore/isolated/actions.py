"""Checks actions of any space, before a worker sees them."""

import contextlib
from collections.abc import Mapping

import numpy as np
from gymnasium import spaces

from envcore.actions import checked_action
from envcore.errors import ActionError
from envcore.toolkit.aliases import Action, AnySpace
from envcore.toolkit.trees import to_numpy


def checked_actions(space: AnySpace, given: Action, count: int | None) -> list[Action]:
    """Check one env's action, or with a `count` a batch's, and return one for each env.

    Floats keep their width, as they would on their way to a simulator in this process.
    """
    if isinstance(space, spaces.Dict):
        if not (isinstance(given, Mapping) and given.keys() == space.spaces.keys()):
            raise ActionError(f"Expected a dict of {', '.join(space.spaces)}, not {given!r:.80}.")
        columns = [checked_actions(part, given[key], count) for key, part in space.spaces.items()]
        return [dict(zip(space.spaces, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(space, spaces.Tuple):
        if not (isinstance(given, list | tuple) and len(given) == len(space)):
            raise ActionError(f"Expected a tuple of {len(space)} actions, not {given!r:.80}.")
        columns = [checked_actions(*pair, count) for pair in zip(space, given, strict=True)]
        return list(zip(*columns, strict=True))
    rows = _texts(given, count) if isinstance(space, spaces.Text) else _numbers(space, given, count)
    for env, row in enumerate(() if isinstance(space, spaces.Box) else rows):
        if row not in space:
            whose = "" if count is None else f" for env {env}"
            raise ActionError(f"The action {row!r:.80}{whose} is not in {space}.")
    return rows


def _texts(given: Action, count: int | None) -> list[Action]:
    if count is None:
        return [given]
    if isinstance(given, str) or len(given) != count:
        raise ActionError(f"Expected a text for each of {count} envs, not {given!r:.80}.")
    return list(given)


def _numbers(space: AnySpace, given: Action, count: int | None) -> list[Action]:
    given, dtype = to_numpy(given) if hasattr(given, "detach") else given, np.dtype(space.dtype)
    with contextlib.suppress(TypeError, ValueError):  # which `checked_action` explains
        if dtype.kind == "f" and np.asarray(given).dtype == np.float64:
            dtype = np.dtype(np.float64)
    shape = space.shape or ()
    if count is None:
        return [checked_action(given, shape, dtype)[()]]
    return list(checked_action(given, (count, *shape), dtype, batched=True))
