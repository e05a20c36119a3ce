"""Episodes on either engine: starts, random streams, observations and snapshots."""

from envcore.toolkit.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, dict.fromkeys(["RESET_OPTIONS", "Simulation"], "episodes"))
