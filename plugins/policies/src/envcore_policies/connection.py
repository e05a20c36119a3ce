"""One WebSocket to a policy server, on which every wait has a timeout."""

import contextlib
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from websockets.exceptions import (
    ConnectionClosed,
    InvalidMessage,
    InvalidStatus,
    WebSocketException,
)
from websockets.frames import CloseCode
from websockets.sync.client import ClientConnection, connect

from envcore import PolicyError
from envcore.errors import summarize
from envcore.toolkit.redaction import without_secrets
from envcore_policies import wire

_PAUSE_SECONDS = 1.0
_MOST_SHOWN = 2000  # characters of a server's error
_OTHER_PROTOCOL = (
    "envcore speaks only openpi's protocol, and not such as vla-eval's or LeRobot's. Serve the "
    "policy with openpi or envcore-policies serve, or call this server from a factory of your own"
)


@dataclass(frozen=True)
class Limits:
    """How long to wait for an answer and for a connection, and how often to connect again."""

    timeout: float
    connect_timeout: float
    reconnects: int
    key: str | None = field(repr=False)


class Connection:
    """Asks a server. It connects on first use, and again if the connection drops.

    Attributes:
        greeting: The metadata that the server sent first.
    """

    def __init__(self, address: str, limits: Limits) -> None:
        self._address, self.limits = address, limits
        self._socket: ClientConnection | None = None
        self.greeting: dict[Any, Any] = {}

    def open(self) -> None:
        """Connect, unless connected, and take the server's metadata."""
        try:
            self._open()
        except (InvalidMessage, ConnectionClosed) as error:
            raise self._failure(
                f"did not open a WebSocket and greet ({summarize(error)}). {_OTHER_PROTOCOL}"
            ) from None
        except (OSError, WebSocketException) as error:
            raise self._failure(
                f"cannot be reached ({summarize(error)}). Start it, or check the address"
            ) from None

    def ask(self, message: bytes) -> dict[Any, Any]:
        """Send a message, and return the answer. After an error the connection is closed."""
        for attempt in range(self.limits.reconnects + 1):
            time.sleep(_PAUSE_SECONDS * max(attempt - 1, 0))
            try:
                return self._exchange(self._open(), message, "timeout")
            except (OSError, WebSocketException) as error:
                self.close()
                cause = summarize(error)
        raise self._failure(
            f"went away, and is not back after {self.limits.reconnects} attempt(s) to connect "
            f"again ({cause}). Start it again"
        )

    def close(self) -> None:
        """Close the connection, if there is one."""
        connection, self._socket = self._socket, None
        if connection is not None:
            with _cut_after(connection, _PAUSE_SECONDS):
                connection.close()

    def _open(self) -> ClientConnection:
        if self._socket is None:
            key, is_local = self.limits.key, wire.is_loopback(urlsplit(self._address).hostname)
            try:
                self._socket = connect(
                    self._address,
                    additional_headers={"Authorization": f"Api-Key {key}"} if key else None,
                    compression=None,
                    max_size=wire.LARGEST_MESSAGE,
                    open_timeout=self.limits.connect_timeout,
                    close_timeout=_PAUSE_SECONDS,
                    ping_interval=None,  # openpi's server answers none while its model runs
                    proxy=None if is_local else True,
                ).__enter__()
            except InvalidStatus as error:
                status, remedy = error.response.status_code, _OTHER_PROTOCOL
                if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                    remedy = f"Check the key in {wire.KEY_VARIABLE}"
                raise self._failure(
                    f"answered HTTP {status}. Check the address. {remedy}"
                ) from None
            self.greeting = self._exchange(self._socket, None, "connect_timeout")
        return self._socket

    def _exchange(
        self, connection: ClientConnection, message: bytes | None, limit: str
    ) -> dict[Any, Any]:
        """Send a message, if there is one, and receive one, within the timeout of that name."""
        seconds = getattr(self.limits, limit)
        try:
            with _cut_after(connection, seconds) as was_cut:
                if message is not None:
                    connection.send(message)
                answer = connection.recv()
        except ConnectionClosed as closed:
            if was_cut.is_set() and message is None:
                raise self._failure(
                    f"took the connection, but sent no greeting in {seconds:g} s, as openpi's "
                    f"servers do at once. {_OTHER_PROTOCOL}. If it was only busy, raise the policy "
                    f"option {limit}"
                ) from None
            if was_cut.is_set():
                raise self._failure(
                    f"gave no answer in {seconds:g} s. Check it, or raise the policy option {limit}"
                ) from None
            if closed.sent and closed.sent.code == CloseCode.MESSAGE_TOO_BIG:
                raise self._failure(
                    "sent, or was sent, a message that is too large. Ours may have "
                    f"{wire.LARGEST_MESSAGE >> 20} MiB"
                ) from None
            raise
        if isinstance(answer, str) and message is None:
            raise self._failure(f"greeted with text:\n{self._shown(answer)}\n{_OTHER_PROTOCOL}")
        if isinstance(answer, str):
            raise self._failure(f"reported an error:\n{self._shown(answer)}\nSee its log")
        try:
            return wire.unpack(answer)
        except ValueError as error:
            raise self._failure(
                f"sent a message that is not of openpi's protocol ({summarize(error)}). "
                f"{_OTHER_PROTOCOL}"
            ) from None

    def _shown(self, text: str) -> str:
        text = self._without_key(text).strip()[-_MOST_SHOWN:]
        return "".join(one if one.isprintable() or one == "\n" else "?" for one in text)

    def _without_key(self, text: str) -> str:
        return text.replace(self.limits.key, "[key]") if self.limits.key else text

    def _failure(self, what: str) -> PolicyError:
        self.close()  # a late answer must not be taken for the next one
        text = without_secrets(f"The server at {self._address} {what}.")
        return PolicyError(self._without_key(text))


@contextlib.contextmanager
def _cut_after(connection: ClientConnection, seconds: float) -> Iterator[threading.Event]:
    """Cut the connection if the block takes too long. A send has no timeout of its own."""
    was_cut = threading.Event()

    def cut() -> None:
        was_cut.set()
        with contextlib.suppress(OSError):
            connection.socket.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(seconds, cut)
    timer.daemon = True
    timer.start()
    try:
        yield was_cut
    finally:
        timer.cancel()
