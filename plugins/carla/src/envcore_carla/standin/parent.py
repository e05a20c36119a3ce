"""Tells whether the process that started the stand-in is still running."""

import ctypes
import os
import sys

_SYNCHRONIZE, _STILL_RUNNING = 0x00100000, 0x102  # Windows' access right, and its WAIT_TIMEOUT


def is_running(parent: int) -> bool:
    """Return whether this process's parent, whose id was `parent`, has not ended."""
    if sys.platform == "win32":  # there an orphan keeps the id of its parent
        kernel = ctypes.windll.kernel32
        process = kernel.OpenProcess(_SYNCHRONIZE, False, parent)
        state = kernel.WaitForSingleObject(process, 0)
        kernel.CloseHandle(process)
        return bool(state == _STILL_RUNNING)
    return os.getppid() == parent
