"""One Gymnasium front door to many simulators. Importing it registers every installed plugin."""

from envcore import registry as _registry
from envcore.api import make, make_vec, render, wrap
from envcore.catalog import Catalog, EnvInfo
from envcore.errors import (
    ActionError,
    BatchTooLargeError,
    DataError,
    EnvcoreError,
    OptionError,
    OutputError,
    PluginError,
    ResetNeededError,
    SetupError,
    UnknownNameError,
)
from envcore.hookspecs import hookimpl

__version__ = "1.0.0"

__all__ = [
    "ActionError",
    "BatchTooLargeError",
    "Catalog",
    "DataError",
    "EnvInfo",
    "EnvcoreError",
    "OptionError",
    "OutputError",
    "PluginError",
    "ResetNeededError",
    "SetupError",
    "UnknownNameError",
    "hookimpl",
    "make",
    "make_vec",
    "render",
    "wrap",
]

# Last, because the plugins that this loads use the names above.
_registry.REGISTRY.discover()
