"""Calls a function in another process, so that a hang or a crash becomes a result."""

import contextlib
import json
import os
import pkgutil
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

from envcore.toolkit.aliases import JsonObject

DEFAULT_SECONDS = 60.0
_WORKER = "import envcore._host.isolation as isolation; isolation.serve()"
_SHOWN_OUTPUT = 600  # characters

_replies: IO[str] | None = None


@dataclass(frozen=True)
class Outcome:
    """The result of an isolated call: its `value`, or else the `mishap` that ended its process."""

    value: Any = None
    mishap: str | None = None


def call_isolated(
    function: str,
    calls: Sequence[Sequence[Any]],
    seconds: float | None = None,
    variables: Mapping[str, str] | None = None,
) -> Generator[Outcome, None, None]:
    """Call `module:name` in another process, once for each list of JSON arguments.

    After a hang or a crash, the remaining calls get a new process.
    """
    done = 0
    while done < len(calls):
        for outcome in _one_process(function, calls[done:], seconds, variables or {}):
            done += 1
            yield outcome


def _one_process(
    function: str,
    calls: Sequence[Sequence[Any]],
    seconds: float | None,
    variables: Mapping[str, str],
) -> Iterator[Outcome]:
    """Run calls in one child process, up to the first that hangs or crashes."""
    lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER, function, json.dumps(calls)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            env={**os.environ, **variables},
            start_new_session=True,
        )
        threading.Thread(target=_forward, args=(child.stdout, lines), daemon=True).start()
        try:
            for _ in calls:
                outcome = _await_outcome(child, lines, seconds)
                if outcome.mishap:
                    log.seek(0)
                    output = log.read().decode(errors="replace").strip()[-_SHOWN_OUTPUT:]
                    last_words = f" Its last output: {output}" if output else ""
                    yield Outcome(mishap=outcome.mishap + last_words)
                    return
                yield outcome
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(5)  # lets it tidy up
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL) if hasattr(os, "killpg") else child.kill()
            child.wait(DEFAULT_SECONDS)


def _forward(stream: IO[bytes], lines: "queue.SimpleQueue[bytes]") -> None:
    with stream:
        for line in stream:
            lines.put(line)


def _await_outcome(
    child: "subprocess.Popen[bytes]", lines: "queue.SimpleQueue[bytes]", seconds: float | None
) -> Outcome:
    """Wait for the child's next reply, its death, or the time limit."""
    began, limit = time.monotonic(), DEFAULT_SECONDS  # for Python to start
    while time.monotonic() - began < limit:
        code = child.poll()
        try:
            line = lines.get(timeout=0.2)
        except queue.Empty:
            if code is not None:
                if code < 0:
                    how = f"signal {signal.Signals(-code).name}"
                else:
                    how = f"exit code {code}"
                return Outcome(mishap=f"The interpreter crashed, with {how}.")
            continue
        if line.startswith(b'{"value":'):
            return Outcome(json.loads(line)["value"])
        if line.startswith(b'{"begun":'):
            began, limit = time.monotonic(), seconds or DEFAULT_SECONDS
        if line.startswith(b'{"seconds":'):
            limit = seconds or json.loads(line)["seconds"]
    return Outcome(mishap=f"It hung: there was no answer in {limit:g} s.")


def allow_seconds(seconds: float) -> None:
    """Replace the default time limit of the isolated call that is running in this process."""
    _reply({"seconds": seconds})


def _reply(message: JsonObject) -> None:
    if _replies:
        print("\n" + json.dumps(message), file=_replies, flush=True)


def serve() -> None:
    """Run the calls given on the command line, and print a reply to each. The child runs this."""
    global _replies
    _replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what the calls print must not mix with replies
    function = pkgutil.resolve_name(sys.argv[1])
    for arguments in json.loads(sys.argv[2]):
        _reply({"begun": True})
        _reply({"value": function(*arguments)})
