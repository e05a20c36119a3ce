"""A task's two models, MuJoCo's and MJX's: bringing them in line, and replacing the second."""

import contextlib
import copy
import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import mujoco
import numpy as np
from mujoco import mjx

from envcore import OptionError
from envcore.toolkit.patching import LOCK, patched, patched_for_this_thread
from envcore_playground.upstream_types import MjxData, MjxModel, UpstreamEnv

_STRUCTURE = ("adr", "num", "id", "_type", "_geom1", "_geom2")  # the endings of such fields' names
_ONLY_DRAWN = ("light_", "mat_", "tex_", "geom_rgba", "geom_matid", "stat.", "_sizes")


def is_only_drawn(field: str) -> bool:
    """Tell whether a field of a model has no part in its physics."""
    return field.startswith(_ONLY_DRAWN)


def with_mjx_edits(model: mujoco.MjModel, mjx_model: MjxModel) -> mujoco.MjModel:
    """Copy a model, with the values of its MJX model where they differ. Traced ones are skipped."""
    merged = copy.copy(model)
    is_plain = mjx_model.impl.value == "jax"  # Warp lays some fields out in its own way
    for ours, theirs in ((merged, mjx_model), (merged.opt, mjx_model.opt)):
        for name in (field.name for field in dataclasses.fields(theirs)):
            old: Any = getattr(ours, name, None)
            new = getattr(theirs, name)
            is_numeric = isinstance(old, np.ndarray | int | float) and name[0] != "_"
            if not is_numeric or is_only_drawn(name) or isinstance(new, jax.core.Tracer):
                continue
            before, after = np.ravel(old), np.ravel(new)
            if np.array_equal(before.astype(after.dtype), after):
                continue
            is_size = ours is merged and not isinstance(old, np.ndarray)
            if not (is_size or before.size != after.size or name.endswith(_STRUCTURE)):
                setattr(ours, name, after.reshape(np.shape(old)) if np.ndim(old) else after.item())
            elif is_plain:
                raise OptionError(
                    f"This task's MJX model has another {name} than its mj_model. Make it from "
                    'that one, or use impl="jax" without model=.'
                )
    return merged


def names_of_mjx_model(env: UpstreamEnv) -> list[str]:
    """Name the attributes in which a task keeps its MJX model."""
    model = env.mjx_model
    names = [name for name, value in vars(env.unwrapped).items() if value is model]
    if not names:
        raise OptionError(
            f"The model of {type(env.unwrapped).__name__} cannot be changed: keep it in an "
            "attribute, such as self._mjx_model, and return that from mjx_model."
        )
    return names


def mocap_poses(model: MjxModel | mujoco.MjModel) -> dict[str, jax.Array]:
    """Give the fields of new data that put each mocap body where the model has it."""
    bodies = np.flatnonzero(model.body_mocapid >= 0)
    return {"mocap_pos": model.body_pos[bodies], "mocap_quat": model.body_quat[bodies]}


@contextlib.contextmanager
def using_model(env: UpstreamEnv, model: MjxModel) -> Iterator[None]:
    """Give a task another MJX model, for the length of a block.

    Its new data has its mocap bodies there, also if it makes that data from its `mj_model`.
    """
    with LOCK, contextlib.ExitStack() as stack:
        if model.nmocap:
            make_data = mjx.make_data

            def placed(*arguments: Any, **keywords: Any) -> MjxData:
                return make_data(*arguments, **keywords).replace(**mocap_poses(model))

            stack.enter_context(patched_for_this_thread(mjx, "make_data", placed))
        for name in names_of_mjx_model(env):
            stack.enter_context(patched(env.unwrapped, name, model))
        yield


@contextlib.contextmanager
def using_fields(env: UpstreamEnv, fields: dict[str, jax.Array]) -> Iterator[None]:
    """Change some fields of a task's MJX model, by dotted name, for the length of a block."""
    with LOCK, using_model(env, env.mjx_model.tree_replace(dict(fields))):
        yield
