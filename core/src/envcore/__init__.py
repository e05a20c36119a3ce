"""One Gymnasium front door to many simulators. Importing it registers every installed plugin."""

import pkgutil as _pkgutil
from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING

# Libraries add modules of their own. This comes first, since the toolkit's path follows from it.
__path__ = _pkgutil.extend_path(__path__, __name__)

from envcore._host import launching as _launching
from envcore._host import registry as _registry
from envcore._host.extras import needs_evaluation as _needs_evaluation
from envcore._host.lazy import lazy_exports as _lazy_exports
from envcore.api import make, make_jax, make_vec, render, wrap
from envcore.catalog import Catalog, Change, EnvInfo, Finding, KitSetup
from envcore.errors import (
    ActionError,
    BatchTooLargeError,
    ClusterError,
    DataError,
    EnvcoreError,
    NoChunksError,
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
    from envcore.evaluation.comparing.comparison import compare as compare
    from envcore.evaluation.evaluate import evaluate as evaluate
    from envcore.evaluation.job import Evaluation as Evaluation
    from envcore.evaluation.running.loading import open_policy as open_policy
    from envcore.evaluation.storing.trajectories import load_trajectory as load_trajectory
    from envcore.evaluation.suite import evaluate_suite as evaluate_suite

__version__ = "1.5.0"

__all__ = [
    "ActionError",
    "BatchTooLargeError",
    "Catalog",
    "Change",
    "ClusterError",
    "DataError",
    "EnvInfo",
    "EnvcoreError",
    "Finding",
    "KitSetup",
    "NoChunksError",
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
    "hookimpl",
    "make",
    "make_jax",
    "make_vec",
    "render",
    "wrap",
]

if not TYPE_CHECKING:
    _OF_EVALUATION = {
        "Evaluation": "evaluation.job",
        "evaluate": "evaluation.evaluate",
        "evaluate_suite": "evaluation.suite",
        "load_trajectory": "evaluation.storing.trajectories",
        "compare": "evaluation.comparing.comparison",
        "open_policy": "evaluation.running.loading",
    }
    if _find_spec(f"{__name__}.evaluation"):
        __getattr__ = _lazy_exports(__name__, _OF_EVALUATION)
        __all__ += list(_OF_EVALUATION)
    else:

        def __getattr__(name: str) -> object:
            if name in _OF_EVALUATION:
                raise _needs_evaluation(f"envcore.{name}")
            return _lazy_exports(__name__, {})(name)


# Last, because the plugins that this loads use the names above.
if not _launching.command_is_starting():
    _registry.REGISTRY.discover()
