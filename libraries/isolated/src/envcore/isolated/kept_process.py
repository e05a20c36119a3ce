"""Starts a process that cannot outlive this one, and stops it."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

_KEEPER = Path(__file__).with_name("keeper.py")
_STOP_SECONDS = 10


def kept_process(
    command: Sequence[str],
    variables: Mapping[str, str],
    folder: Path | None = None,
    descriptors: Sequence[int] = (),
) -> subprocess.Popen[bytes]:
    """Run a command under a keeper. All that it prints comes out of `stdout`.

    It has a session of its own, so that Ctrl-C reaches only us.
    """
    return subprocess.Popen(
        [sys.executable, "-I", "-S", _KEEPER, str(os.getpid()), *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=folder,
        env=variables,
        pass_fds=descriptors,
        start_new_session=True,
    )


def stop(process: subprocess.Popen[bytes]) -> None:
    """End a kept process, with all that it has started, unless it has ended."""
    for number in (signal.SIGTERM, signal.SIGCONT):
        process.send_signal(number)
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_STOP_SECONDS)
    process.kill()


def ending(process: subprocess.Popen[bytes]) -> str:
    """Say how a kept process has ended. Its keeper gives 128 more than a signal's number."""
    code = process.returncode or 0
    with contextlib.suppress(ValueError):
        return f"was ended by {signal.Signals(-code if code < 0 else code - 128).name}"
    return f"exited with code {code}"
