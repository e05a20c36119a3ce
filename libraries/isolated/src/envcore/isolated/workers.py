"""One worker process, as its owner sees it."""

import codecs
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

from envcore.errors import EnvcoreError, SimulatorError, WaitTimeoutError
from envcore.isolated.kept_process import ending, kept_process, stop
from envcore.isolated.worker.wire import WORKING, Wire

_START = Path(__file__).parent / "worker" / "start.py"
_KEPT_CHARACTERS = 2000
_LAST_WORDS_SECONDS = 2


class Launch(NamedTuple):
    """How a worker is started.

    If `is_ours`, we built its environment, whose pins then hold. If it `is_reused`, it may serve a
    run's later batches too.
    """

    name: str
    python: Path
    is_ours: bool
    variables: Mapping[str, str]
    is_reused: bool


class _Output(threading.Thread):
    """Passes what a worker prints on to standard error, and keeps the end of it in `last`."""

    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__(name="envcore-worker-output", daemon=True)
        self._pipe, self.last = pipe, ""
        self.start()

    def run(self) -> None:
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        with self._pipe:
            while chunk := os.read(self._pipe.fileno(), 2**16):
                self.last = (self.last + (text := decode(chunk)))[-_KEPT_CHARACTERS:]
                with contextlib.suppress(OSError, ValueError, AttributeError):  # there is none
                    sys.stderr.write(text)
                    sys.stderr.flush()


class Worker:
    """A process that answers one request at a time."""

    def __init__(self, launch: Launch) -> None:
        self._name = launch.name
        (ours, theirs), memory = socket.socketpair(), _nameless_memory()
        with theirs:
            shared = (theirs.fileno(), memory)
            flags = ["-u", "-I"] if launch.is_ours else ["-u"]
            command = [str(launch.python), *flags, str(_START), *map(str, shared)]
            variables = {"OPENBLAS_NUM_THREADS": "1", **os.environ, **launch.variables}
            self._process = kept_process(command, variables, descriptors=shared)
        assert self._process.stdout
        self._wire, self._output = Wire(ours, memory), _Output(self._process.stdout)
        self.end = weakref.finalize(
            self, _end, self._process, self._wire, self._output, os.getpid()
        )

    @property
    def is_alive(self) -> bool:
        """Whether its process is still there."""
        return self._process.poll() is None

    def send(self, request: object, timeout: float) -> None:
        """Hand it a request. If it has died, `receive` says so."""
        with contextlib.suppress(OSError):
            self._wire.send(request, timeout)

    def receive(self, timeout: float) -> Any:
        """Wait for its answer, while it finishes an env's share every `timeout` seconds."""
        try:
            while (answer := self._wire.receive(timeout)) == WORKING:
                pass
        except TimeoutError:
            cause = f"gave no answer in {timeout:g} s, and was ended"
            raise self._failure(
                WaitTimeoutError, cause, "If it is only slow, raise timeout."
            ) from None
        except (EOFError, OSError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_LAST_WORDS_SECONDS)
            raise self._failure(SimulatorError, ending(self._process), "") from None
        return answer

    def _failure(self, kind: type[EnvcoreError], cause: str, remedy: str) -> EnvcoreError:
        self.end()
        last = self._output.last.strip()
        output = f"Its last output:\n{last}" if last else "It printed nothing."
        parts = (f"A worker of {self._name} {cause}.", "reset() starts a new one.", remedy, output)
        return kind(" ".join(filter(None, parts)))


def _nameless_memory() -> int:
    """Open memory that has no name, so that no kill can leave it behind."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("envcore")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _end(process: subprocess.Popen[bytes], wire: Wire, output: _Output, owner: int) -> None:
    if os.getpid() == owner:  # a forked copy of the owner must leave the worker alone
        stop(process)
        wire.close()
        if output is not threading.current_thread():
            output.join(_LAST_WORDS_SECONDS)
