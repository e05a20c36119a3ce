"""Makes the C engine see a model as MJX would, after a task has edited it."""

import copy

import mujoco
import numpy as np

from envcore import OptionError
from envcore.errors import summarize

# What is put back after `mj_setConst`. It derives most of these again, but MJX does not.
_KEPT = (
    "body_invweight0",
    "dof_invweight0",
    "tendon_invweight0",
    "tendon_length0",
    "actuator_acc0",
    "eq_data",
    "geom_fluid",
    "cam_pos0",
    "cam_poscom0",
    "cam_mat0",
    "body_simple",
    "geom_contype",
    "geom_conaffinity",
)


def as_mjx_reads(model: mujoco.MjModel) -> mujoco.MjModel:
    """Copy a model, and bring the C engine's shortcuts up to date with any edits to it.

    The compiler sums up a model for that engine: which bodies may collide, their bounds, which
    frames coincide, and the inertia of lone bodies. MJX reads the fields that those came from.
    """
    fresh = copy.copy(model)
    if not model.flg_gravcomp:  # MJX obeys this flag as it was compiled
        fresh.body_gravcomp[:] = 0
    fresh.body_simple[:] = 0  # or it would refuse to move a lone body's centre of mass
    unbounded = _unbounded_colliders(model)  # which it would refuse too
    fresh.geom_contype[unbounded] = fresh.geom_conaffinity[unbounded] = 0
    try:
        mujoco.mj_setConst(fresh, mujoco.MjData(fresh))
    except mujoco.FatalError as error:
        raise OptionError(
            f"The C engine cannot follow this task's edits to its model ({summarize(error)}). "
            'Make them in the XML, or use impl="jax".'
        ) from error
    for name in _KEPT:
        getattr(fresh, name)[:] = getattr(model, name)
    fresh.stat.meaninertia = model.stat.meaninertia
    for geom in unbounded:
        body = model.geom_bodyid[geom]
        fresh.body_contype[body] |= model.geom_contype[geom]
        fresh.body_conaffinity[body] |= model.geom_conaffinity[geom]
        fresh.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE  # it searches the bounds
    return fresh


def _unbounded_colliders(model: mujoco.MjModel) -> list[int]:
    """List the geoms that may collide now, but got no bounds as they could not when compiled."""
    trees = zip(model.body_bvhadr, model.body_bvhnum, strict=True)
    bounded = {geom for start, size in trees for geom in model.bvh_nodeid[start : start + size]}
    return sorted(
        set(np.flatnonzero(model.geom_contype | model.geom_conaffinity).tolist()) - bounded
    )
