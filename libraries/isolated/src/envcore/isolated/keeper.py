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
from collections.abc import Iterator

_CHECK_SECONDS = 0.2
_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36  # for Linux's `prctl`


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
    if sys.platform == "linux":  # an orphan then becomes our child, even one that called `setsid`
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1)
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
    while (ended := os.wait())[0] != child:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGTERM, signal.SIGALRM])
    with contextlib.suppress(OSError):  # it has left no children
        os.killpg(child, signal.SIGKILL)
    if sys.platform == "linux":
        _end_orphans()
    return code if code >= 0 else 128 - code


def _end_orphans() -> None:
    """Kill our children until none is left. Each one's own become ours as it dies."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-1, os.WNOHANG)  # which raises if there is none
            for orphan in list(_children()):
                with contextlib.suppress(OSError):
                    os.kill(orphan, signal.SIGKILL)
            os.wait()


def _children() -> Iterator[int]:
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 (pathlib is slow to load)
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:  # noqa: PTH123
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(name)


if __name__ == "__main__":
    sys.exit(_keep(int(sys.argv[1]), sys.argv[2:]))
