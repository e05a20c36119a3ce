"""Mends upstream modules that call `jp.clip` with argument names which JAX has dropped."""

import importlib
from typing import Any

import jax.numpy as jnp


class _NumpyWithOldNames:
    def __getattr__(self, name: str) -> Any:
        return getattr(jnp, name)

    @staticmethod
    def clip(array: Any, /, *bounds: Any, **named: Any) -> Any:
        return jnp.clip(array, *bounds, **{k.removeprefix("a_"): v for k, v in named.items()})


def accept_old_clip_names(module_name: str) -> None:
    """Only that module sees the change, and only calls that would have raised."""
    vars(importlib.import_module(module_name))["jp"] = _NumpyWithOldNames()
