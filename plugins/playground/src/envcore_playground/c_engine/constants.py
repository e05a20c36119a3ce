"""Recomputes, for a randomised model, the constants that the C engine derives when it compiles."""

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from envcore.toolkit.aliases import AnyArray
from envcore_playground.upstream_types import MjxModel


def with_constants(model: MjxModel, fields: dict[str, AnyArray]) -> dict[str, AnyArray]:
    """Add to randomised fields, which have a row per env, the constants that follow from them."""
    return fields | jax.vmap(lambda own: _constants(model, own))(fields)


def _constants(model: MjxModel, fields: dict[str, AnyArray]) -> dict[str, AnyArray]:
    is_under = np.eye(model.nbody)
    for body in range(1, model.nbody):
        is_under[:, body] += is_under[:, model.body_parentid[body]]
    change = _own_inertias(model, fields) - _own_inertias(model, {})
    return {
        "body_subtreemass": is_under @ fields.get("body_mass", model.body_mass),
        "dof_M0": model.dof_M0 + jnp.where(model.dof_simplenum > 0, change, 0),
    }


def _own_inertias(model: MjxModel, fields: dict[str, AnyArray]) -> AnyArray:
    """Compute the mass matrix of "simple" bodies, which both engines take to be diagonal."""
    mass, inertia, centre, armature = (
        fields.get(name, getattr(model, name))
        for name in ("body_mass", "body_inertia", "body_ipos", "dof_armature")
    )
    joint, body, kinds = model.dof_jntid, model.dof_bodyid, mujoco.mjtJoint
    kind, place = model.jnt_type[joint], np.arange(model.nv) - model.jnt_dofadr[joint]
    slides = (kind == kinds.mjJNT_SLIDE) | ((kind == kinds.mjJNT_FREE) & (place < 3))
    axis = np.where(kind == kinds.mjJNT_HINGE, np.abs(model.jnt_axis[joint]).argmax(1), place % 3)
    turning = inertia[body, axis] + mass[body] * (
        (centre**2).sum(1)[body] - centre[body, axis] ** 2
    )
    return armature + jnp.where(slides, mass[body], turning)
