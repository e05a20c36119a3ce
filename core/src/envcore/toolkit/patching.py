"""Replaces attributes of a simulator's modules for the length of a block, where it has no hooks."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from envcore.toolkit.aliases import Unchecked

__all__ = ["LOCK", "patched", "patched_for_this_thread"]

LOCK = threading.RLock()
_ABSENT = object()


@contextlib.contextmanager
def patched(owner: Any, name: str, value: Unchecked) -> Iterator[None]:
    """Set an attribute in a block, while holding the lock that all patches share.

    Args:
        owner: A module, class or object.
        name: Of the attribute.
        value: What it is within the block.
    """
    with LOCK:
        before = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)
        try:
            yield
        finally:
            if before is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, before)


@contextlib.contextmanager
def patched_for_this_thread(owner: Any, name: str, function: Callable[..., Any]) -> Iterator[None]:
    """Replace a function in a block. Other threads still get the original.

    Args:
        owner: A module, class or object.
        name: Of the function.
        function: What this thread calls within the block.
    """
    with LOCK:
        theirs, thread = getattr(owner, name), threading.get_ident()

        def either(*arguments: Any, **keywords: Any) -> Any:
            return (function if threading.get_ident() == thread else theirs)(*arguments, **keywords)

        with patched(owner, name, either):
            yield
