"""Merges single envs' infos into a batch's, without losing any value's type."""

import functools
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from envcore.toolkit.aliases import Batch, Info

_NUMBERS = (int, float, np.number, np.bool_, np.ndarray)


def keep_info_values(envs: Batch) -> None:
    """Stop one of Gymnasium's own batches from casting each info to the type of its first env's.

    For `max(0, x)` that type may be `int`, and 0.75 would become 0. Other batches are left alone.
    """
    inner: Any = envs.unwrapped
    if isinstance(inner, SyncVectorEnv | AsyncVectorEnv):
        vars(inner)["_add_info"] = functools.partial(_add_info, inner)


def merged_infos(infos: list[Info]) -> Info:
    """Turn a list with an info for each env into one info, in Gymnasium's layout.

    Args:
        infos: As Gymnasium's wrapper `DictInfoToList` gives them.
    """
    batch: Any = VectorEnv()
    batch.num_envs, batch._add_info = len(infos), functools.partial(_add_info, batch)
    merged: Info = {}
    for env, info in enumerate(infos):
        merged = batch._add_info(merged, info, env)
    return merged


def _add_info(batch: Any, merged: Info, info: Info, env: int) -> Info:
    """Widen each column that cannot hold this env's value, and then let Gymnasium add it."""
    for key, value in info.items():
        column = merged.get(key)
        if isinstance(column, np.ndarray) and not column.dtype.hasobject:
            if isinstance(value, _NUMBERS):
                wider = np.promote_types(column.dtype, np.asarray(value).dtype)
                merged[key] = column.astype(wider, copy=False)
            elif column.ndim == 1:
                merged[key] = column.astype(object)
    added: Info = type(batch)._add_info(batch, merged, info, env)
    for key in (key for key, value in info.items() if isinstance(value, np.ma.MaskedArray)):
        added[key] = np.ma.asarray(added[key])  # Gymnasium would drop the mask
        added[key][env] = info[key]
    return added
