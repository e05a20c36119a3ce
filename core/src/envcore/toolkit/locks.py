"""One writer at a time. The system frees a lock when its process dies."""

from pathlib import Path

import filelock

from envcore.errors import OutputError


def claim(lock_file: Path, refusal: str) -> filelock.BaseFileLock:
    """A held lock, for the caller to release. It never waits."""
    lock = filelock.FileLock(lock_file, thread_local=False)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise OutputError(refusal) from None
    return lock
