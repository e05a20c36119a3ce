import contextlib
import subprocess
import tempfile
from pathlib import Path

import pytest
from processes import command, started


@pytest.fixture
def comm():
    """Short enough for a socket's path, which pytest's own folders may not be."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "comm")


@pytest.fixture
def standin(comm):
    """Starts real simulator processes, and kills what is left of them."""
    with contextlib.ExitStack() as stack:

        def start(port, *flags):
            words = [command("envcore-carla"), "standin", f"--port={port}", f"--comm-dir={comm}"]
            return stack.enter_context(started(*words, *flags, stderr=subprocess.DEVNULL))

        yield start
