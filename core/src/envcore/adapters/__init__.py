"""Adapters from a Gymnasium vector env to other trainers. Each imports its library on first use."""

from typing import TYPE_CHECKING

from envcore.toolkit.lazy import lazy_exports

if TYPE_CHECKING:
    from envcore.adapters.rsl import RslRlVecEnv as RslRlVecEnv
    from envcore.adapters.sb3 import SB3VecEnv as SB3VecEnv

_MODULES = {"RslRlVecEnv": "rsl", "SB3VecEnv": "sb3"}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
