"""One Gymnasium front door to many simulators. Importing it registers every installed plugin."""

from typing import TYPE_CHECKING

from envcore._host import launching as _launching
from envcore._host import registry as _registry
from envcore._host.lazy import lazy_exports as _lazy_exports
from envcore.api import make, make_jax, make_vec, render, wrap
from envcore.catalog import Catalog, Change, EnvInfo, Finding, KitSetup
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
    RefusedActionError,
    ResetNeededError,
    SetupError,
    SimulatorError,
    UnknownNameError,
    UnknownOptionError,
    WaitTimeoutError,
)
from envcore.hookspecs import hookimpl

if TYPE_CHECKING:
    from envcore.evaluation.comparing.comparison import compare
    from envcore.evaluation.evaluate import Evaluation, evaluate
    from envcore.evaluation.running.loading import open_policy
else:
    __getattr__ = _lazy_exports(
        __name__,
        dict.fromkeys(["Evaluation", "evaluate"], "evaluation.evaluate")
        | {"compare": "evaluation.comparing.comparison"}
        | {"open_policy": "evaluation.running.loading"},
    )

__version__ = "1.3.0"

__all__ = [
    "ActionError",
    "BatchTooLargeError",
    "Catalog",
    "Change",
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
    "RefusedActionError",
    "ResetNeededError",
    "SetupError",
    "SimulatorError",
    "UnknownNameError",
    "UnknownOptionError",
    "WaitTimeoutError",
    "compare",
    "evaluate",
    "hookimpl",
    "make",
    "make_jax",
    "make_vec",
    "open_policy",
    "render",
    "wrap",
]

# Last, because the plugins that this loads use the names above.
if not _launching.command_is_starting():
    _registry.REGISTRY.discover()
