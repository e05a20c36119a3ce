"""Keeps MuJoCo's log out of the user's folder."""

import contextlib
from collections.abc import Iterator

import mujoco

__all__ = ["no_log_file"]


@contextlib.contextmanager
def no_log_file() -> Iterator[None]:
    """In this block, print MuJoCo's warnings and write no log file in the current folder."""
    before, during = mujoco.MjLogConfig.get(), mujoco.MjLogConfig.get()
    during.logto_file = False
    during.set()
    try:
        yield
    finally:
        before.set()
