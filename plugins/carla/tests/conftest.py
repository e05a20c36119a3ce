import subprocess
import sys
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def comm():
    """Short enough for a socket's path, which pytest's own folders may not be."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "comm")


@pytest.fixture
def standin(comm):
    """Starts real simulator processes, and kills what is left of them."""
    started = []

    def start(port, *flags):
        command = [
            Path(sys.executable).with_name("envcore-carla"),
            "standin",
            f"--port={port}",
            f"--comm-dir={comm}",
        ]
        started.append(subprocess.Popen([*command, *flags], stderr=subprocess.DEVNULL))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait(10)
