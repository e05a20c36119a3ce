"""Stand-ins as the peers of `carla/CaRL-v0`, for the compatibility kit."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from envcore import KitSetup
from envcore_carla.config import DEFAULT_PORT


@contextlib.contextmanager
def running_stand_ins(num_envs: int | None) -> Iterator[KitSetup]:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        for port in range(DEFAULT_PORT, DEFAULT_PORT + (num_envs or 1)):
            command = [sys.executable, "-P", "-m", "envcore_carla", "standin"]
            process = stack.enter_context(
                subprocess.Popen([*command, f"--port={port}", f"--comm-dir={folder}"])
            )
            stack.callback(process.kill)
        yield KitSetup({"comm_dir": folder, "timeout": 30, "connect_timeout": 30})
