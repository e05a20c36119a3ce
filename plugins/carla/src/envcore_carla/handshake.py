"""Hands the config to each simulator that asks for it."""

import math
import time
from typing import Any

import zmq

from envcore import OptionError
from envcore_carla.addresses import Address
from envcore_carla.errors import AddressError
from envcore_carla.link import Link

_CLAIM_SECONDS = 0.5  # between looks at who holds the address
_GREETING_SECONDS = 2.0  # a live simulator greets before it hangs up here, or just after


class Handshake:
    """Listens for simulators that ask for their config, and sends it to them.

    Unless it `insists`, it leaves the address to another live process, and takes it once it is
    free.
    """

    def __init__(self, address: Address, message: bytes, insists: bool = True) -> None:
        self.address, self._message, self._insists = address, message, insists
        self._context: Any = None
        self._link: Link | None = None
        self._next_claim = math.inf
        self._greeting_due: float | None = None  # from the config to the greeting
        self._last_was_a_stranger = False

    def open(self, context: zmq.SyncContext) -> None:
        """Start to listen, if the address can be had."""
        self._context, self._next_claim = context, time.monotonic() + _CLAIM_SECONDS
        if self._link and not self.address.is_ours():
            self._link.close()
            self._link = None
        try:
            self._link = self._link or Link(context, self.address)
        except AddressError:
            if self._insists:
                raise

    def serve(self) -> bool:
        """Send the config to a simulator that waits for it. Return whether there was one."""
        if not self._insists and time.monotonic() > self._next_claim:
            self.open(self._context)
        if not (self._link and self._link.waiting):
            return False
        may_differ = self._last_was_a_stranger and not self._insists
        if may_differ and self._link.waiting.socket.poll(0, zmq.POLLOUT):
            raise OptionError(
                f"A simulator asks for its config on {self.address}, but the one before it had "
                "its config from elsewhere, and ours may differ. Pass the whole config with "
                "send_config=True, or send_config=False and send your own again."
            )
        if not self._link.waiting.send(self._message):
            return False
        self._link.promote()
        self._greeting_due = math.inf
        return True

    @property
    def was_taken(self) -> bool:
        """Whether the latest simulator got its config from us."""
        return self._link is not None and self._link.peer is not None

    def note_greeting(self) -> None:
        """Record that a simulator has greeted the trainer."""
        self._last_was_a_stranger = not self.was_taken
        self._greeting_due = None

    def has_lost_simulator(self) -> bool:
        """Return true, once, if a simulator took the config and left without a greeting."""
        peer = self._link and self._link.peer
        if self._greeting_due is None or not (peer and peer.has_hung_up):
            return False
        self._greeting_due = min(self._greeting_due, time.monotonic() + _GREETING_SECONDS)
        if time.monotonic() < self._greeting_due:
            return False
        self._greeting_due = None
        return True

    def close(self) -> None:
        """Stop listening."""
        if self._link:
            self._link.close()
        self._link, self._next_claim = None, math.inf
