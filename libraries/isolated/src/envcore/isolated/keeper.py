"""A script that runs a command, and kills it with its children once its owner has gone.

    python keeper.py OWNER_PID COMMAND...

A thread inside the command's own process could not do that: a simulator that hangs may hold the
interpreter's lock. SIGTERM makes it kill them at once.
"""

import contextlib
import ctypes
import os
import signal
import sys

_CHECK_SECONDS = 0.2
_SET_PARENT_DEATH_SIGNAL = 1  # for Linux's `prctl`


def _become(command: list[str]) -> None:
    os.setpgid(0, 0)
    if sys.platform == "linux":  # in case the keeper itself is killed
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    try:
        os.execv(command[0], command)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(126)


def _keep(owner: int, command: list[str]) -> int:
    """Run the command until it or its owner ends, and return its exit code."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGTERM])  # until it has a handler
    if not (child := os.fork()):
        _become(command)
    os.closerange(3, min(os.sysconf("SC_OPEN_MAX"), 2**16))  # only the command may hold these

    def kill(*_: object) -> None:
        for send in (os.killpg, os.kill):
            with contextlib.suppress(OSError):
                send(child, signal.SIGKILL)

    signal.signal(signal.SIGTERM, kill)
    signal.signal(signal.SIGALRM, lambda *_: None if os.getppid() == owner else kill())
    signal.setitimer(signal.ITIMER_REAL, _CHECK_SECONDS, _CHECK_SECONDS)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGTERM, signal.SIGALRM])
    with contextlib.suppress(OSError):  # it has left no children
        os.killpg(child, signal.SIGKILL)
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(_keep(int(sys.argv[1]), sys.argv[2:]))
