"""One Gymnasium front door to many simulators. Importing it registers every installed plugin."""

from typing import TYPE_CHECKING

from envcore import registry as _registry
from envcore.api import make, make_vec, render, wrap
from envcore.catalog import Catalog, EnvInfo, Finding, KitSetup
from envcore.errors import (
    ActionError,
    BatchTooLargeError,
    ClusterError,
    DataError,
    EnvcoreError,
    OptionError,
    OutputError,
    PluginError,
    PolicyError,
    ResetNeededError,
    SetupError,
    UnknownNameError,
    WaitTimeoutError,
)
from envcore.hookspecs import hookimpl
from envcore.lazy import lazy_exports as _lazy_exports

if TYPE_CHECKING:
    from envcore.evaluation.evaluate import Evaluation, evaluate
else:
    __getattr__ = _lazy_exports(
        __name__, dict.fromkeys(["Evaluation", "evaluate"], "evaluation.evaluate")
    )

__version__ = "1.0.0"

__all__ = [
    "ActionError",
    "BatchTooLargeError",
    "Catalog",
    "ClusterError",
    "DataError",
    "EnvInfo",
    "EnvcoreError",
    "Evaluation",
    "Finding",
    "KitSetup",
    "OptionError",
    "OutputError",
    "PluginError",
    "PolicyError",
    "ResetNeededError",
    "SetupError",
    "UnknownNameError",
    "WaitTimeoutError",
    "evaluate",
    "hookimpl",
    "make",
    "make_vec",
    "render",
    "wrap",
]

# Last, because the plugins that this loads use the names above.
_registry.REGISTRY.discover()
