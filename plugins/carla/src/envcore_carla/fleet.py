"""Waits for any number of sessions at once. The single env is a fleet of one."""

import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import zmq

from envcore import ResetNeededError
from envcore.options import require_int
from envcore_carla.addresses import Address
from envcore_carla.config import ClientOptions, all_attributes
from envcore_carla.errors import AddressError
from envcore_carla.handshake import Handshake
from envcore_carla.link import WATCH_MS
from envcore_carla.protocol import encode_config
from envcore_carla.session import Session

_POLLIN = int(zmq.POLLIN)


def client_session(port: int, endpoint: str | None, options: ClientOptions) -> Session:
    """Make the session of one simulator, with a config handshake where the options allow it."""
    port = require_int("port", port, minimum=0)
    address = Address.in_folder(options.comm_dir, port) if endpoint is None else Address(endpoint)
    insists = bool(options.send_config)
    if not insists and (options.send_config is not None or endpoint is not None):
        return Session(address, options)
    try:
        config_address = Address.in_folder(options.comm_dir, port, "conf_lock")
    except AddressError:
        if insists:
            raise
        return Session(address, options)  # no simulator could ask at so long a path either
    message = encode_config(all_attributes(options.config))
    return Session(address, options, Handshake(config_address, message, insists))


class Fleet:
    """Some sessions that share a ZeroMQ context. Hold `lock` while using them."""

    def __init__(self, sessions: Sequence[Session]) -> None:
        self.sessions = sessions
        self.lock = threading.RLock()
        self._closed = threading.Event()
        self._context: Any = None
        self._release: Callable[[], object] = lambda: None

    def open(self) -> None:
        """Bind the sockets. The first reset does so, and so an env can be made before a fork."""
        if self._closed.is_set():
            raise ResetNeededError("This env is closed: make a new one.")
        if self._context is None:
            self._context = zmq.Context()
            self._context.max_sockets = max(1024, 64 * len(self.sessions))
            parts = (self.sessions, self._context, self.lock, self._closed)
            self._release = weakref.finalize(self, _release, *parts, os.getpid())
            if tcp := [session for session in self.sessions if session.address.path is None]:
                threading.Thread(
                    target=_tend, args=(tcp, self.lock, self._closed), daemon=True
                ).start()
        for session in self.sessions:
            session.open(self._context)

    def wait(self, sessions: Sequence[Session]) -> None:
        """Wait until none of the sessions is busy. Each has a deadline."""
        busy = [session for session in sessions if session.is_busy]
        next_watch = time.monotonic() + WATCH_MS / 1000
        while busy:
            if len(busy) == 1 and busy[0].awaits_answer:
                busy[0].progress(waits=True)  # saves the system calls of a poll
            else:
                _poll(busy)
            busy = [session for session in busy if session.is_busy]
            if busy and (now := time.monotonic()) >= next_watch:
                next_watch = now + WATCH_MS / 1000
                for session in busy:
                    session.watch()
                busy = [session for session in busy if session.is_busy]

    def close(self) -> None:
        """Close every session, and the context."""
        self._closed.set()
        self._release()


def _poll(sessions: Sequence[Session]) -> None:
    owners: dict[zmq.backend.Socket, Session] = {
        socket: session for session in sessions for socket in session.sockets()
    }
    for socket, _ in zmq.zmq_poll([(socket, _POLLIN) for socket in owners], WATCH_MS):
        if owners[socket].is_busy:
            owners[socket].progress()


def _tend(sessions: Sequence[Session], lock: Any, closed: threading.Event) -> None:
    """Watch TCP sessions between calls, to free a dead simulator's port for the next one."""
    while not closed.wait(WATCH_MS / 1000):
        if lock.acquire(timeout=0):
            try:
                for session in sessions:
                    if session.link and not session.is_busy:
                        with contextlib.suppress(AddressError):  # the next reset will report it
                            session.watch()
            finally:
                lock.release()


def _release(
    sessions: Sequence[Session],
    context: zmq.SyncContext,
    lock: Any,
    closed: threading.Event,
    owner: int,
) -> None:
    if os.getpid() != owner:  # a forked child must leave its parent's sockets alone
        return
    closed.set()
    if lock.acquire(timeout=5):
        try:
            for session in sessions:
                session.close()
            context.destroy(linger=0)
        finally:
            lock.release()
