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
    """Let one module pass `a_min` and `a_max` to `jp.clip`. Only calls that would raise change.

    Args:
        module_name: A module that has `jax.numpy` as `jp`.
    """
    vars(importlib.import_module(module_name))["jp"] = _NumpyWithOldNames()
