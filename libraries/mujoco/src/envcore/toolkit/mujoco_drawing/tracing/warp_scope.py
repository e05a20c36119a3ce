"""Uses Warp on the CPU, without its greetings and its notes on what it compiles."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

import warp as wp

from envcore.toolkit.cache import cache_folder

__all__ = ["quietly_on_the_cpu", "use_our_kernel_cache"]

_STANDARD_ERROR = 2
_LOCK = threading.RLock()  # Warp's scopes hold for all threads at once


@contextlib.contextmanager
def quietly_on_the_cpu() -> Iterator[None]:
    """In this block Warp works on the CPU, and prints only warnings and errors."""
    with _LOCK, wp.ScopedLogLevel(wp.LOG_WARNING):
        _start()
        with wp.ScopedDevice("cpu"):
            yield


def use_our_kernel_cache() -> None:
    """Have Warp keep its kernels in envcore's cache, unless it has started or was given another."""
    if not (wp.config.kernel_cache_dir or os.environ.get("WARP_CACHE_PATH")):
        wp.config.kernel_cache_dir = str(cache_folder().absolute() / "warp")


@functools.cache
def _start() -> None:
    """Start Warp. Where there is no GPU its C++ code says so, whatever the level of its log."""
    use_our_kernel_cache()
    sys.stderr.flush()
    usual = os.dup(_STANDARD_ERROR)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        wp.init()
    finally:
        os.dup2(usual, _STANDARD_ERROR)
        os.close(usual)
