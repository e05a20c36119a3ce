"""What can go wrong between trainer and simulator."""

from envcore import EnvcoreError, WaitTimeoutError


class SimulatorTimeoutError(WaitTimeoutError):
    """The simulator never came, has died, or has stalled."""


class ProtocolError(EnvcoreError, ValueError, RuntimeError):
    """The simulator sent something other than what the protocol and the config call for."""


class AddressError(EnvcoreError, ValueError, RuntimeError):
    """An address is taken, too long, or cannot be bound."""


class EarlyResetError(EnvcoreError, RuntimeError):
    """`reset` came in mid-route, with `early_reset="error"`."""
