"""The fields of a model that users may change, and the names of their elements."""

import functools
import math
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from envcore.toolkit.aliases import NumpyArray


class Field(NamedTuple):
    """What one field takes.

    Attributes:
        least: The lowest number allowed.
        needs: A field that must be set for an element, or this one is not read.
        disabled_by: The flags of `<option>` that each turn it off.
        takes_part: Whether the first numbers of a row may be given alone, as in MJCF.
        most: The highest number allowed.
        is_direction: Whether a row is scaled to a length of 1.
    """

    least: float = -math.inf
    needs: str | None = None
    disabled_by: tuple[str, ...] = ()
    takes_part: bool = False
    most: float = math.inf
    is_direction: bool = False


_CONTACT, _ACTUATION = ("contact", "constraint"), ("actuation",)
FIELDS = {
    "body_mass": Field(0),
    "body_inertia": Field(0),
    "body_ipos": Field(),
    "geom_friction": Field(0, None, _CONTACT, takes_part=True),
    "pair_friction": Field(0, None, _CONTACT, takes_part=True),
    "dof_damping": Field(0, None, ("damper",)),
    "dof_armature": Field(0),
    "dof_frictionloss": Field(0, None, ("frictionloss", "constraint")),
    "jnt_stiffness": Field(0, None, ("spring",)),
    "jnt_range": Field(needs="jnt_limited", disabled_by=("limit", "constraint")),
    "jnt_limited": Field(0, None, ("limit", "constraint")),
    "jnt_actfrcrange": Field(needs="jnt_actfrclimited", disabled_by=_ACTUATION),
    "jnt_actfrclimited": Field(0, None, _ACTUATION),
    "actuator_kp": Field(0, None, _ACTUATION),
    "actuator_kv": Field(0, None, _ACTUATION),
    "actuator_gainprm": Field(disabled_by=_ACTUATION, takes_part=True),
    "actuator_biasprm": Field(needs="actuator_biastype", disabled_by=_ACTUATION, takes_part=True),
    "actuator_gear": Field(disabled_by=_ACTUATION, takes_part=True),
    "actuator_ctrlrange": Field(needs="actuator_ctrllimited", disabled_by=("clampctrl",)),
    "actuator_ctrllimited": Field(0, None, ("clampctrl",)),
    "actuator_forcerange": Field(needs="actuator_forcelimited", disabled_by=_ACTUATION),
    "actuator_forcelimited": Field(0, None, _ACTUATION),
    "tendon_stiffness": Field(0, None, ("spring",)),
    "tendon_damping": Field(0, None, ("damper",)),
    "opt.gravity": Field(disabled_by=("gravity",)),
    "opt.wind": Field(),
    "opt.density": Field(0),
    "opt.viscosity": Field(0),
}
LOOKS = {
    "geom_rgba": Field(0, most=1),
    "mat_rgba": Field(0, most=1),
    "light_pos": Field(),
    "light_dir": Field(is_direction=True),
    "light_diffuse": Field(0),
    "light_ambient": Field(0),
    "light_specular": Field(0),
    "light_active": Field(0),
    "light_castshadow": Field(0),
    "cam_pos": Field(),
    "cam_quat": Field(is_direction=True),
    "cam_fovy": Field(0.01, most=179),
}
FIELDS |= LOOKS
FLAGS = ("limited", "active", "castshadow")  # how the names of fields that are on or off end
SERVO_GAINS = ("actuator_kp", "actuator_kv")  # MJCF's names, for parts of the two fields below
_SERVO_FIELDS = ("actuator_gainprm", "actuator_biasprm")
_KINDS = {"jnt": "joint", "dof": "joint", "mat": "material", "cam": "camera"}
_COUNTS = {
    "body": "nbody",
    "geom": "ngeom",
    "pair": "npair",
    "joint": "njnt",
    "actuator": "nu",
    "tendon": "ntendon",
    "material": "nmat",
    "light": "nlight",
    "camera": "ncam",
}


def kind_of(field: str) -> str:
    """Name the kind of element that a field has a row for, such as "body"."""
    prefix = field.partition("_")[0]
    return _KINDS.get(prefix, prefix)


def element_names(model: mujoco.MjModel, field: str) -> list[str]:
    """Name a field's elements. One with no name goes by its index."""
    if field.startswith("opt."):
        return []
    kind = kind_of(field)
    count, find = getattr(model, _COUNTS[kind]), getattr(model, kind)
    return [find(index).name or str(index) for index in range(count)]


def rows_of(model: mujoco.MjModel, field: str, element: int) -> NDArray[np.intp]:
    """List an element's rows. A ball or free joint has several in a field of degrees of freedom."""
    is_per_dof = field.startswith("dof_")
    return np.flatnonzero(model.dof_jntid == element) if is_per_dof else np.array([element])


def read(model: mujoco.MjModel, field: str) -> NumpyArray:
    """Copy a field, with a row per element. An option has one row."""
    if field in SERVO_GAINS:
        gains = -model.actuator_biasprm[:, 1 + SERVO_GAINS.index(field)]
        return np.where(has_gain(model, field), gains + 0.0, 0.0)
    values = np.array(functools.reduce(getattr, field.split("."), model), float)
    return values[None] if field.startswith("opt.") else values


def write(model: mujoco.MjModel, field: str, rows: NDArray[np.intp], values: NumpyArray) -> None:
    """Set some rows of a field."""
    if field.startswith("opt."):
        setattr(model.opt, field.removeprefix("opt."), values[0])
    elif field in SERVO_GAINS:
        _write_gains(model, field, rows, values)
    else:
        getattr(model, field)[rows] = values


def stored_in(field: str) -> tuple[str, ...]:
    """Name the model's own fields that hold one of ours."""
    return _SERVO_FIELDS if field in SERVO_GAINS else (field,)


def has_gain(model: mujoco.MjModel, field: str) -> NDArray[np.bool_]:
    """Mark the position servos, and for `actuator_kv` the velocity servos too."""
    if field == "actuator_kp":
        return _is_servo(model, 1)
    return _is_servo(model, 1) | _is_servo(model, 2)


def _is_servo(model: mujoco.MjModel, column: int) -> NDArray[np.bool_]:
    """Mark the actuators whose force is a gain times their error in position (1) or speed (2)."""
    is_affine = model.actuator_biastype == int(mujoco.mjtBias.mjBIAS_AFFINE)
    is_fixed = model.actuator_gaintype == int(mujoco.mjtGain.mjGAIN_FIXED)
    gain, bias = model.actuator_gainprm[:, 0], model.actuator_biasprm
    follows: NDArray[np.bool_] = is_affine & is_fixed & np.isclose(gain, -bias[:, column])
    if column == 2:
        follows &= (bias[:, 1] == 0) & (gain != 0)
    return follows


def _write_gains(
    model: mujoco.MjModel, field: str, rows: NDArray[np.intp], values: NumpyArray
) -> None:
    column, is_servo = 1 + SERVO_GAINS.index(field), has_gain(model, field)[rows]
    rows, values = rows[is_servo], values[is_servo]
    is_main_gain = _is_servo(model, column)[rows]  # a position servo's kv only damps it
    model.actuator_biasprm[rows, column] = -values
    model.actuator_gainprm[rows[is_main_gain], 0] = values[is_main_gain]
