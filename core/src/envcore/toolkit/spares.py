"""Keeps what is slow to start, such as a worker process, for a run's next vector env."""

import contextlib
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from typing import Any

__all__ = ["keep_spare", "keeping_spares", "take_spare"]

_SPARES: ContextVar[list[tuple[Hashable, object, Callable[[], object]]]] = ContextVar("spares")


@contextlib.contextmanager
def keeping_spares() -> Iterator[None]:
    """Keep spares within a block, and end those that are left as the outermost such block ends."""
    if _SPARES.get(None) is not None:
        yield
        return
    token = _SPARES.set([])
    try:
        yield
    finally:
        left = _SPARES.get()
        _SPARES.reset(token)
        for _, _, end in left:
            end()


def keep_spare(kind: Hashable, spare: object, end: Callable[[], object]) -> None:
    """Keep something for a later batch. If nothing keeps spares now, end it.

    Args:
        kind: Equal for spares that can take each other's place.
        spare: Idle, and fit for use.
        end: Frees it.
    """
    if (spares := _SPARES.get(None)) is None:
        end()
    else:
        spares.append((kind, spare, end))


def take_spare(kind: Hashable) -> Any | None:
    """Hand over a spare, if one has been kept.

    Args:
        kind: As it was kept under.
    """
    spares = _SPARES.get([])
    index = next((index for index, kept in enumerate(spares) if kept[0] == kind), None)
    return None if index is None else spares.pop(index)[1]
