"""Keeps what plugins, simulators and policies print off standard output, where JSON may go."""

import contextlib
import os
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def own_standard_output() -> Iterator[None]:
    """Reserve standard output for this block's `sys.stdout`.

    What C code, child processes and `atexit` handlers print goes to standard error from here on.
    """
    sys.stdout.flush()
    descriptor = os.dup(1)
    os.dup2(2, 1)
    with (
        os.fdopen(descriptor, "w", 1, sys.stdout.encoding, "backslashreplace") as ours,
        contextlib.redirect_stdout(ours),
    ):
        yield
