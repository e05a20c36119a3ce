"""Helps a plugin to import its simulator late, and fast."""

import contextlib
import gc
from collections.abc import Iterator

from envcore._host.lazy import lazy_exports

__all__ = ["collector_paused", "lazy_exports"]


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector in a block. Big imports and JAX's tracing get a third faster."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
