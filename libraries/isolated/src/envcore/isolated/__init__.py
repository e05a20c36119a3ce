"""Gymnasium envs that run in worker processes of another Python environment."""

from typing import TYPE_CHECKING

from envcore import KitSetup
from envcore.toolkit.lazy import lazy_exports

if TYPE_CHECKING:
    from envcore.isolated.envs import IsolatedEnv as IsolatedEnv
    from envcore.isolated.envs import IsolatedVectorEnv as IsolatedVectorEnv
    from envcore.isolated.options import WorkerOptions as WorkerOptions
    from envcore.isolated.simulator import Simulator as Simulator

KIT_SETUP = KitSetup(tolerance=0, seconds=900)  # the first check may build the environment

__all__ = ["KIT_SETUP", "IsolatedEnv", "IsolatedVectorEnv", "Simulator", "WorkerOptions"]
__getattr__ = lazy_exports(
    __name__,
    {
        "IsolatedEnv": "envs",
        "IsolatedVectorEnv": "envs",
        "Simulator": "simulator",
        "WorkerOptions": "options",
    },
)
