"""Brax's tasks, as Gymnasium envs and as pure functions."""

from typing import TYPE_CHECKING

from envcore.toolkit.lazy import lazy_exports

if TYPE_CHECKING:
    from envcore_brax.config import BraxConfig as BraxConfig
    from envcore_brax.functional import BraxTask as BraxTask

_MODULES = {"BraxConfig": "config", "BraxTask": "functional"}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
