"""PAIR sockets, one per simulator that connects.

A PAIR socket takes one peer, and drops a newcomer's first messages while it still holds a dead
one. So once a simulator is on a socket, a fresh socket takes over the path and waits for the next.
That also keeps one simulator's frames from ever being read as another's. TCP cannot hand a port
over; there the socket is replaced when its peer has gone.
"""

import struct
import uuid
from typing import Any, TypeAlias

import zmq

from envcore_carla.addresses import Address

LARGEST_PART = 64 * 2**20  # bytes, unless the picture is larger; ZeroMQ hangs up beyond it
_MOST_QUEUED = 8  # messages
_MOST_RETIRED = 8
WATCH_MS = 20  # how often a wait looks for deaths and deadlines
_RCVMORE, _NOBLOCK = zmq.RCVMORE, int(zmq.NOBLOCK)

Part: TypeAlias = Any  # one part of a message: bytes, or a `zmq.Frame` that was not copied


class Connection:
    """A socket, and whether its peer has hung up."""

    def __init__(self, context: zmq.SyncContext, largest_part: int = LARGEST_PART) -> None:
        self.socket = context.socket(zmq.PAIR)
        self.socket.linger, self.socket.maxmsgsize, self.socket.rcvhwm = (
            0,
            largest_part,
            _MOST_QUEUED,
        )
        self.socket.rcvtimeo = WATCH_MS
        events = (
            zmq.EVENT_ACCEPTED
            | zmq.EVENT_CONNECTED
            | zmq.EVENT_HANDSHAKE_SUCCEEDED
            | zmq.EVENT_DISCONNECTED
        )
        self._monitor = self.socket.get_monitor_socket(events, f"inproc://events-{uuid.uuid4()}")
        self._peer_descriptor: int | None = None
        self._last_accepted = -1
        self._has_hung_up = False

    @property
    def has_hung_up(self) -> bool:
        """Whether the peer has disconnected. Other connections that come and go do not count."""
        while self._monitor.poll(0):
            event, value = struct.unpack("=HI", self._monitor.recv_multipart()[0])
            if event in (zmq.EVENT_ACCEPTED, zmq.EVENT_CONNECTED):
                self._last_accepted = value
            elif event == zmq.EVENT_DISCONNECTED:
                self._has_hung_up |= value == self._peer_descriptor
            elif self._peer_descriptor is None:
                self._peer_descriptor = self._last_accepted
        return self._has_hung_up

    def receive(self, waits: bool = False) -> list[Part] | None:
        """Return a whole message, or `None`. With `waits`, wait up to `WATCH_MS` for one."""
        socket = self.socket
        try:
            parts: list[Part] = [socket.recv(0 if waits else _NOBLOCK, copy=False)]
        except zmq.Again:
            return None
        while socket.getsockopt(_RCVMORE):
            parts.append(socket.recv())
        return parts

    def send(self, message: bytes) -> bool:
        """Send a message without waiting, and return whether it was queued."""
        try:
            self.socket.send(message, _NOBLOCK)
        except zmq.Again:
            return False
        return True

    def close(self) -> None:
        """Close the socket, dropping what is unsent."""
        self.socket.disable_monitor()
        self._monitor.close(0)
        self.socket.close(0)


class Link:
    """The sockets of one address: `peer` has the current simulator, and `waiting` the next."""

    def __init__(
        self, context: zmq.SyncContext, address: Address, largest_part: int = LARGEST_PART
    ) -> None:
        self._context, self._address, self._largest_part = context, address, largest_part
        self.peer: Connection | None = None
        self.waiting: Connection | None = None
        self._retired: list[Connection] = []
        self.listen_afresh()

    def listen_afresh(self) -> None:
        """Bind a new socket for the next simulator."""
        if self.waiting:
            self.waiting.close()
            self.waiting = None
        connection = Connection(self._context, self._largest_part)
        try:
            self._address.bind(connection.socket)
        except BaseException:
            connection.close()
            raise
        self.waiting = connection

    def promote(self) -> None:
        """Make the waiting socket's simulator the current one."""
        self.drop_peer()
        self.peer, self.waiting = self.waiting, None
        if self._address.path:
            self.listen_afresh()

    def drop_peer(self) -> None:
        """Stop using the current simulator."""
        peer, self.peer = self.peer, None
        if peer and not self._address.path:
            peer.close()
            self.listen_afresh()
        elif peer:
            # A live peer that we hung up on would reconnect, and block the waiting socket.
            self._retired.append(peer)
            for old in list(self._retired):
                if old.has_hung_up or len(self._retired) > _MOST_RETIRED:
                    self._retired.remove(old)
                    old.close()

    def close(self) -> None:
        """Close every socket, and release the address."""
        for connection in filter(None, (self.peer, self.waiting, *self._retired)):
            connection.close()
        self.peer, self.waiting, self._retired = None, None, []
        self._address.release()
