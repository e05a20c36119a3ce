"""Keeps what plugins, simulators and policies print off standard output, where JSON may go."""

import contextlib
import os
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def own_standard_output() -> Iterator[None]:
    """From here on only the block's `sys.stdout` reaches it: not C, child processes or `atexit`."""
    sys.stdout.flush()
    descriptor = os.dup(1)
    os.dup2(2, 1)
    with (
        os.fdopen(descriptor, "w", 1, sys.stdout.encoding, "backslashreplace") as ours,
        contextlib.redirect_stdout(ours),
    ):
        yield


def foreign_output() -> contextlib.AbstractContextManager[object]:
    """For a block that runs other people's code."""
    return contextlib.redirect_stdout(sys.stderr)
