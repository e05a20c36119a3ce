"""One writer at a time. The system frees a lock when its process dies."""

from pathlib import Path

import filelock

from envcore.errors import OutputError

__all__ = ["claim"]


def claim(lock_file: Path, refusal: str) -> filelock.BaseFileLock:
    """Take a lock without waiting, and return it. The caller releases it.

    Args:
        lock_file: Created if need be.
        refusal: The message if another holds it.

    Raises:
        OutputError: Another holds it.
    """
    lock = filelock.FileLock(lock_file, thread_local=False)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise OutputError(refusal) from None
    return lock
