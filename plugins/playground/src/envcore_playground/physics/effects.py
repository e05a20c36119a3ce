"""Refuses a change to a model that can have no effect, and names the one that would."""

import copy
from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

from envcore import OptionError
from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.mujoco_drawing.posing import NO_COLOR, SHOWN_GROUPS
from envcore_playground.physics import fields, friction
from envcore_playground.physics.edits import Edit
from envcore_playground.physics.fields import FIELDS


def require_effects(model: mujoco.MjModel, edits: Sequence[Edit]) -> None:
    """Check each edit of a model, in the light of the others.

    One that sets what the model has already is allowed, as a sweep's baseline.
    """
    edited = copy.copy(model)
    for edit in edits:
        fields.write(edited, edit.field, edit.rows, edit.values)
    contacts = friction.Contacts(edited)
    pairs = [row for edit in edits if edit.field == "pair_friction" for row in edit.rows]
    for edit in edits:
        reason = _never_read(edited, contacts, edit.field, edit.rows) or _stays_zero(model, edit)
        if edit.field == "geom_friction":
            reason = reason or contacts.why_masked(model.geom_friction, edit.rows)
        if reason:
            raise OptionError(f"{edit.key} can have no effect: {reason}.")
        if edit.field == "geom_friction" and (reason := contacts.why_partly_read(edit.rows, pairs)):
            raise OptionError(f"{edit.key} would change only some contacts: {reason}.")


def changeable(model: mujoco.MjModel) -> OptionDict:
    """List the keys that can have an effect on a model, with their present values."""
    contacts, listed = friction.Contacts(model), {}
    for field in FIELDS:
        values, names = fields.read(model, field), fields.element_names(model, field)
        keys = {f"{field}.{name}": fields.rows_of(model, field, i) for i, name in enumerate(names)}
        for key, rows in ({field: np.array([0])} if field.startswith("opt.") else keys).items():
            if not (field.endswith("limited") or _never_read(model, contacts, field, rows)):
                shown = values[rows[0]]
                if field.startswith("actuator_") and FIELDS[field].takes_part:
                    shown = shown[:3]
                listed[key] = np.vectorize(lambda x: float(f"{x:.6g}"))(shown).tolist()
    return listed


def _never_read(
    model: mujoco.MjModel, contacts: friction.Contacts, field: str, rows: NDArray[np.intp]
) -> str | None:
    """Say why the physics reads none of these rows, whatever their values."""
    for flag in FIELDS[field].disabled_by:
        if model.opt.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}")):
            return f"this model disables {flag}. Enable that in a task of your own"
    if field in ("geom_rgba", "mat_rgba"):
        return _never_drawn(model, field, rows)
    if field.startswith("body_") and not any(_moves(model, body) for body in rows):
        return "that body is fixed to the world. Name one that moves"
    if field == "opt.wind" and not (model.opt.density or model.opt.viscosity):
        return "there is no air. Also set opt.density or opt.viscosity"
    if field == "pair_friction" and (model.pair_dim[rows] == 1).all():
        return "that pair has no friction, as its condim is 1. Name another pair"
    if field in fields.SERVO_GAINS and not fields.has_gain(model, field)[rows].any():
        return "that actuator is no such servo. Change actuator_gainprm or actuator_gear"
    if field == "geom_friction":
        return contacts.why_never_read(rows)
    if (needed := FIELDS[field].needs) and not getattr(model, needed)[rows].any():
        if needed == "actuator_biastype":
            return "that actuator has no bias. Change actuator_gainprm or actuator_gear"
        joints_limit = field == "actuator_forcerange" and model.jnt_actfrclimited.any()
        other = "change jnt_actfrcrange, or " if joints_limit else ""
        return f"that limit is off. To limit it, {other}also set {needed} to true"
    return None


def _never_drawn(model: mujoco.MjModel, field: str, rows: NDArray[np.intp]) -> str | None:
    if field == "geom_rgba":
        is_shown = (model.geom_group[rows] < SHOWN_GROUPS).any()
        return None if is_shown else "that geom is in a hidden group. Name one that is drawn"
    for kind in ("geom", "site", "tendon"):
        groups, colors, materials = (
            getattr(model, f"{kind}_{name}") for name in ("group", "rgba", "matid")
        )
        if np.isin(materials[(groups < SHOWN_GROUPS) & (colors == NO_COLOR).all(1)], rows).any():
            return None
    return "nothing that is drawn takes its colour from that material. Change geom_rgba"


def _moves(model: mujoco.MjModel, body: int) -> bool:
    return bool(model.body_dofnum[model.body_weldid[body]])


def _stays_zero(model: mujoco.MjModel, edit: Edit) -> str | None:
    was_zero = not fields.read(model, edit.field)[edit.rows].any()
    if edit.factor is not None and (edit.factor != 1).any() and was_zero and not edit.values.any():
        return "it is 0, which no factor changes. Give it a value with model="
    return None
