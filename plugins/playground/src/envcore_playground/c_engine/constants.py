"""Recomputes, for one env's own model, the constants that the C engine derives when it compiles."""

import jax.numpy as jnp
import mujoco
import numpy as np

from envcore.toolkit.aliases import AnyArray

_INERTIAL = ("body_mass", "body_inertia", "body_ipos", "dof_armature")
# MJX has no use for these, and so a randomiser need not keep them true.
_DERIVED = ("body_subtreemass", "dof_M0", "geom_rbound", "geom_aabb")
_FIRST_PRIMITIVE, _LAST_PRIMITIVE = (
    int(mujoco.mjtGeom.mjGEOM_SPHERE),
    int(mujoco.mjtGeom.mjGEOM_BOX),
)


def with_constants(model: mujoco.MjModel, fields: dict[str, AnyArray]) -> dict[str, AnyArray]:
    """Add to one env's changed fields the constants that follow from them."""
    fields = {name: value for name, value in fields.items() if name not in _DERIVED}
    if fields.keys() & _INERTIAL:
        is_under = np.eye(model.nbody)
        for body in range(1, model.nbody):
            is_under[:, body] += is_under[:, model.body_parentid[body]]
        change = _own_inertias(model, fields) - _own_inertias(model, {})
        fields["body_subtreemass"] = is_under @ fields.get("body_mass", model.body_mass)
        fields["dof_M0"] = model.dof_M0 + jnp.where(model.dof_simplenum > 0, change, 0)
    if "geom_size" in fields:  # bounds need only be large enough
        is_primitive = (model.geom_type >= _FIRST_PRIMITIVE) & (model.geom_type <= _LAST_PRIMITIVE)
        bound = jnp.where(is_primitive, fields["geom_size"].sum(axis=1), model.geom_rbound)
        half_sizes = jnp.where(is_primitive[:, None], bound[:, None], model.geom_aabb[:, 3:])
        fields["geom_rbound"] = bound
        fields["geom_aabb"] = jnp.hstack([model.geom_aabb[:, :3], half_sizes])
    return fields


def _own_inertias(model: mujoco.MjModel, fields: dict[str, AnyArray]) -> AnyArray:
    """Compute the mass matrix of "simple" bodies, which both engines take to be diagonal."""
    mass, inertia, centre, armature = (fields.get(name, getattr(model, name)) for name in _INERTIAL)
    joint, body, kinds = model.dof_jntid, model.dof_bodyid, mujoco.mjtJoint
    kind, place = model.jnt_type[joint], np.arange(model.nv) - model.jnt_dofadr[joint]
    slides = (kind == kinds.mjJNT_SLIDE) | ((kind == kinds.mjJNT_FREE) & (place < 3))
    axis = np.where(kind == kinds.mjJNT_HINGE, np.abs(model.jnt_axis[joint]).argmax(1), place % 3)
    turning = inertia[body, axis] + mass[body] * (
        (centre**2).sum(1)[body] - centre[body, axis] ** 2
    )
    return armature + jnp.where(slides, mass[body], turning)
