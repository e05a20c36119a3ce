"""Refuses a randomised field of a model that an engine would ignore."""

from collections.abc import Mapping

import jax
import mujoco
import numpy as np

from envcore import OptionError
from envcore.jax_batch import named_leaves
from envcore.toolkit.aliases import NumpyArray
from envcore_playground.upstream_types import MjxModel

_UNREAD_BY_MJX = (
    *("jnt_stiffnesspoly", "dof_dampingpoly", "tendon_stiffnesspoly", "tendon_dampingpoly"),
    *("geom_gap", "pair_gap", "actuator_cranklength"),
)
_FLUID = ("opt.density", "opt.viscosity", "opt.wind")
_WITHOUT_MARGINS = (int(mujoco.mjtGeom.mjGEOM_MESH), int(mujoco.mjtGeom.mjGEOM_HFIELD))
_USE_C = 'Use impl="mujoco"'


def require_obeyed(model: MjxModel, engine: str, drawn: Mapping[str, jax.Array]) -> None:
    """Check the fields that a randomiser has drawn, each with a row per env.

    MJX decides which terms exist when a model is put on its device, by which fields are 0 then.
    """
    loaded = named_leaves(model)
    for name, rows in drawn.items():
        if isinstance(rows, jax.core.Tracer):  # its values are not known yet
            continue
        changed = (np.asarray(rows) != np.asarray(loaded[name])).any(axis=0)
        if changed.any() and (cause := _why_ignored(model, engine, name, changed)):
            raise OptionError(
                f"The randomizer changes {name}, which would have no effect: {cause}."
            )


def _why_ignored(model: MjxModel, engine: str, name: str, changed: NumpyArray) -> str | None:
    if name == "body_gravcomp" and not model.flg_gravcomp:
        return "the model was compiled with none. Give a body some gravcomp in the XML"
    if engine != "jax":
        return None
    if name in _UNREAD_BY_MJX or name.startswith("opt._impl."):
        return f"MJX never reads it. {_USE_C}"
    if name in _FLUID and not any(np.any(named_leaves(model)[one]) for one in _FLUID):
        return f"MJX has left out the air. {_USE_C}, or give opt.density a small value with model="
    if name.endswith("_frictionloss") and not np.asarray(getattr(model, name))[changed].all():
        return f"MJX has left it out where it was 0. {_USE_C}, or start it from a small value"
    if name == "geom_margin":
        collides = (model.geom_contype | model.geom_conaffinity) != 0
        if (changed & collides & np.isin(model.geom_type, _WITHOUT_MARGINS)).any():
            return f"MJX has no margins on meshes or height fields. {_USE_C}"
    return None
