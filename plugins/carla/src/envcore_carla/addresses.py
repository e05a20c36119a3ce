"""Where the trainer listens, and the care of its socket files."""

import contextlib
import os
import re
import socket
import stat
import time
from collections.abc import Iterator
from pathlib import Path

import zmq

from envcore import OptionError
from envcore.toolkit.atomic import user_path
from envcore_carla.errors import AddressError

HAS_SOCKET_FILES = hasattr(socket, "AF_UNIX")  # not on Windows
ANY_LOCAL_PORT = "tcp://127.0.0.1:0"
_BIND_SECONDS = 2.0  # ZeroMQ frees a closed TCP port a moment later; other envs bind in turn


class Address:
    """`ipc://PATH` or `tcp://HOST:PORT`. With no host, TCP binds the loopback.

    Port 0 stands for a free port, which the first `bind` chooses.
    """

    def __init__(self, endpoint: str) -> None:
        self.path: Path | None = None
        self._owned: tuple[int, int, int] | None = None
        if not isinstance(endpoint, str):
            raise OptionError(
                f"endpoint must be a string such as tcp://127.0.0.1:5555, not {endpoint!r}."
            )
        if tcp := re.fullmatch(r"tcp://(?:(.*):)?(\d+)", endpoint):
            self.text = (
                f"tcp://{(tcp[1] or 'localhost').replace('localhost', '127.0.0.1')}:{tcp[2]}"
            )
        elif endpoint.startswith("ipc://") and endpoint[6:]:
            if not HAS_SOCKET_FILES:
                raise AddressError(
                    "This system has no socket files, so port and comm_dir cannot be used. Give "
                    'endpoint="tcp://5555" (for a batch, endpoints), and the simulator the same.'
                )
            self.path = user_path(endpoint[6:]).absolute()
            self.text = f"ipc://{self.path}"
            self._short_path()
        else:
            raise OptionError(f"endpoint must be ipc://PATH or tcp://HOST:PORT, not {endpoint!r}.")

    @classmethod
    def in_folder(
        cls, comm_dir: str | os.PathLike[str], port: int, suffix: str = "lock"
    ) -> "Address":
        """Return the address of the socket file that CaRL uses for a port."""
        return cls(f"ipc://{Path(comm_dir, f'{port}.{suffix}')}")

    def __str__(self) -> str:
        return self.text

    def _short_path(self) -> str:
        assert self.path is not None
        for form in (str(self.path), os.path.relpath(self.path)):
            if len(os.fsencode(form)) <= zmq.IPC_PATH_MAX_LEN:
                return form
        raise AddressError(
            f"The path {self.path} is too long for a Unix socket, which takes "
            f"{zmq.IPC_PATH_MAX_LEN} bytes. Use a shorter comm_dir, or a TCP endpoint."
        )

    @property
    def for_zmq(self) -> str:
        """The address in a form that is short enough for ZeroMQ."""
        return f"ipc://{self._short_path()}" if self.path else self.text

    def bind(self, listener: zmq.SyncSocket) -> None:
        """Make a socket listen here. It may take the place of an earlier socket of ours."""
        try:
            if self.path is None:
                self._bind_tcp(listener)
                return
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with _locked(self.path.parent):
                if not self.is_ours():
                    self._require_free(self.path)
                listener.bind(self.for_zmq)
                self._owned = self._identity()
        except (OSError, zmq.ZMQError) as error:
            raise AddressError(
                f"Cannot listen on {self} ({error}). Choose another port or comm_dir."
            ) from error

    def _bind_tcp(self, listener: zmq.SyncSocket) -> None:
        deadline = time.monotonic() + _BIND_SECONDS
        while True:
            try:
                listener.bind(self.text)
                if self.text.endswith(":0"):
                    self.text = listener.getsockopt_string(zmq.LAST_ENDPOINT)
                return
            except zmq.ZMQError as error:
                if error.errno != zmq.EADDRINUSE or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _require_free(self, path: Path) -> None:
        """Refuse a path that holds a user's file or a live socket, which ZeroMQ would replace."""
        if not os.path.lexists(path):
            return
        found = path.lstat()
        if not stat.S_ISSOCK(found.st_mode) and (found.st_size or not stat.S_ISREG(found.st_mode)):
            raise AddressError(
                f"{path} is not a socket, and is left as it is. Choose another port."
            )
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(_BIND_SECONDS)
            try:
                probe.connect(self._short_path())
            except (ConnectionRefusedError, FileNotFoundError):
                return
        raise AddressError(
            f"{self} is already in use by a live env. Close that one, or choose another port."
        )

    def _identity(self) -> tuple[int, int, int] | None:
        with contextlib.suppress(OSError):
            if self.path:
                found = self.path.lstat()
                return os.getpid(), found.st_ino, found.st_mtime_ns
        return None

    def is_ours(self) -> bool:
        """Return whether the socket file is still the one that this process made."""
        return self._owned is not None and self._owned == self._identity()

    def release(self) -> None:
        """Remove the socket file, if it is ours."""
        if self.path and self.is_ours():
            self.path.unlink(missing_ok=True)
        self._owned = None


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Lock a folder for a block, so that two envs that start together cannot both take one path."""
    import fcntl  # Windows has neither this nor socket files

    descriptor, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + _BIND_SECONDS
    try:
        while time.monotonic() < deadline:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.001)
            except OSError:  # some network file systems lock no folders
                break
        yield
    finally:
        os.close(descriptor)
