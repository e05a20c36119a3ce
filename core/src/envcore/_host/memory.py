"""Refuses a batch that cannot fit, before the operating system kills the process for it."""

import contextlib
import ctypes
import math
import os
import sys
from pathlib import Path

from envcore.errors import BatchTooLargeError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> float:
    """Return the bytes of memory that this machine or container has, or infinity if unknown."""
    limits = [math.inf]
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own size, then the total memory
        if ctypes.windll.kernel32.GlobalMemoryStatusEx(status):
            limits.append(status[1])
    with contextlib.suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def require_memory(num_envs: int, bytes_per_env: int) -> None:
    """Refuse a batch that cannot fit, before any of it is allocated.

    Args:
        num_envs: The size of the batch.
        bytes_per_env: The least that one env needs.

    Raises:
        BatchTooLargeError: That is more than the machine or its container has.
    """
    limit = memory_limit()
    if num_envs * bytes_per_env > limit:
        raise BatchTooLargeError(
            f"num_envs={num_envs} needs about {num_envs * bytes_per_env / 2**30:,.1f} GiB of "
            f"memory, but this machine has {limit / 2**30:,.1f} GiB. "
            f"Use fewer than {int(limit // bytes_per_env):,} envs."
        )
