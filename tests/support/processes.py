"""How every test runs another process. In `env`, a variable set to `None` is taken away."""

import contextlib
import os
import subprocess
import sys
import sysconfig
import textwrap
import time
from pathlib import Path

NO_DISPLAY = dict.fromkeys(["DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"])
ABORTED = "SIGABRT" if os.name == "posix" else "crashed, with exit code"
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]


def command(name):
    return Path(sysconfig.get_path("scripts"), name)


def _variables(env):
    merged = {**os.environ, **(env or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(*words, exits=0, cwd=None, env=None, timeout=900):
    """Run to the end. `exits` is the code to expect, or `None` for any."""
    done = subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env=_variables(env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert exits in (None, done.returncode), f"{done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def python(*words, **keywords):
    return run(sys.executable, *words, **keywords)


def printed_by(code, **keywords):
    return python("-c", textwrap.dedent(code), **keywords).stdout


@contextlib.contextmanager
def started(*words, env=None, **keywords):
    """A running process, which is killed if the block leaves it so."""
    words = list(map(str, words))
    with subprocess.Popen(words, env=_variables(env), text=True, **keywords) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"not so after {seconds} s"
        time.sleep(0.005)
