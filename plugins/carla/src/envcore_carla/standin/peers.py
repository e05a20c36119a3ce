"""Stand-ins as the peers of `carla/CaRL-v0`, for the compatibility kit."""

import contextlib
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from envcore import KitSetup
from envcore_carla.addresses import HAS_SOCKET_FILES, Address
from envcore_carla.config import DEFAULT_PORT


@contextlib.contextmanager
def running_stand_ins(num_envs: int | None) -> Iterator[KitSetup]:
    """Run a stand-in for each env, and yield the options with which the envs reach them."""
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        options: dict[str, object] = {"timeout": 30, "connect_timeout": 30}
        if HAS_SOCKET_FILES:
            ports = range(DEFAULT_PORT, DEFAULT_PORT + (num_envs or 1))
            endpoints = [str(Address.in_folder(folder, port)) for port in ports]
            options["comm_dir"] = folder
        else:
            endpoints = _free_endpoints(num_envs or 1)
            options |= {"endpoints": endpoints} if num_envs else {"endpoint": endpoints[0]}
        for endpoint in endpoints:
            command = [sys.executable, "-P", "-m", "envcore_carla", "standin"]
            process = stack.enter_context(subprocess.Popen([*command, f"--endpoint={endpoint}"]))
            stack.callback(process.kill)
        yield KitSetup(options)


def _free_endpoints(count: int) -> list[str]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"tcp://127.0.0.1:{one.getsockname()[1]}" for one in held]
