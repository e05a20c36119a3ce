"""Reads a user's changes to a model, checks their values, and applies them."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from envcore import OptionError
from envcore.errors import suggest, summarize
from envcore.options import require_array
from envcore.toolkit.aliases import NumpyArray, OptionMap, Unchecked
from envcore.toolkit.mujoco_drawing.posing import TRACKING_CONSTANTS
from envcore.toolkit.trees import flatten
from envcore_playground.physics import fields
from envcore_playground.physics.fields import FIELDS

_LARGEST = 1e10  # MuJoCo takes any larger number for a fault
_AS_DRAWN = ("extent", "center", "meansize", "meanmass")


class Edit(NamedTuple):
    """New values for some rows of a field. `factor` is what `model_scale` gave, if it made them."""

    key: str
    field: str
    rows: NDArray[np.intp]
    values: NumpyArray
    factor: NumpyArray | None


def read_edits(model: mujoco.MjModel, values: OptionMap, scales: OptionMap) -> list[Edit]:
    """Turn `model=` and then `model_scale=` into new values for a model, which stays as it is."""
    edited, edits = copy.copy(model), []
    for option, given in (("model", values), ("model_scale", scales)):
        entries = [(key, value, *_locate(model, key)) for key, value in flatten(given)]
        # A whole field first, so that a value for one of its elements wins.
        for key, value, field, rows in sorted(entries, key=lambda entry: entry[0] != entry[2]):
            old, label = fields.read(edited, field)[rows], f"{option}'s {key}"
            factor = _factor(label, value, old) if option == "model_scale" else None
            new = _new_values(label, field, value, old) if factor is None else old * factor
            _check_values(label, field, new)
            if FIELDS[field].is_direction:
                new = new / np.linalg.norm(new, axis=1, keepdims=True)
            fields.write(edited, field, rows, new)
            edits.append(Edit(key, field, rows, new, factor))
    for edit in edits:
        _check_in_context(edited, model, edit)
    return edits


def apply_edits(model: mujoco.MjModel, edits: Sequence[Edit]) -> None:
    """Change a model in place, and derive its constants again.

    If only its looks change, then so do only those constants: its physics stays bit for bit.
    """
    for edit in edits:
        fields.write(model, edit.field, edit.rows, edit.values)
    derived = copy.copy(model) if all(edit.field in fields.LOOKS for edit in edits) else model
    _derive_constants(derived, edits)
    for name in TRACKING_CONSTANTS:
        getattr(model, name)[:] = getattr(derived, name)


def _derive_constants(model: mujoco.MjModel, edits: Sequence[Edit]) -> None:
    sizes = {name: np.array(getattr(model.stat, name)) for name in _AS_DRAWN}
    try:
        mujoco.mj_setConst(model, mujoco.MjData(model))
    except mujoco.FatalError as error:
        keys = ", ".join(edit.key for edit in edits)
        raise OptionError(
            f"MuJoCo cannot change {keys} in a compiled model ({summarize(error)}). Change the XML "
            "in a task of your own."
        ) from error
    for name, value in sizes.items():  # they set the cameras, and a scene may have chosen them
        setattr(model.stat, name, value)


def _locate(model: mujoco.MjModel, key: str) -> tuple[str, NDArray[np.intp]]:
    """Find the field and the rows that a key names."""
    if key == "opt.timestep":
        raise OptionError(
            'opt.timestep cannot be changed alone: use config_overrides={"sim_dt": ...}.'
        )
    field, dot, name = (key, "", "") if key.startswith("opt.") else key.partition(".")
    if field not in FIELDS:
        raise OptionError(
            f"The model's field {field!r} cannot be changed. {suggest(field, FIELDS)}"
        )
    names, kind = fields.element_names(model, field), fields.kind_of(field)
    if not (names or field.startswith("opt.")):
        raise OptionError(f"This model has no {kind}, so {key} can have no effect.")
    if not dot:
        return field, np.arange(len(fields.read(model, field)))
    if name not in names:
        raise OptionError(f"The model has no {kind} {name!r}, for {key}. {suggest(name, names)}")
    return field, fields.rows_of(model, field, names.index(name))


def _numbers(label: str, value: Unchecked, shapes: Sequence[tuple[int, ...]]) -> NumpyArray:
    if isinstance(value, str | None):
        raise OptionError(f"{label} must be numbers, not {value!r}.")
    return require_array(label, value, list(dict.fromkeys(shapes)), _LARGEST)


def _factor(label: str, value: Unchecked, old: NumpyArray) -> NumpyArray:
    return _numbers(label, value, [(), old.shape[1:], *([old.shape] if len(old) > 1 else [])])


def _new_values(label: str, field: str, value: Unchecked, old: NumpyArray) -> NumpyArray:
    """Read one row for all of the rows, or one each."""
    shapes, new = [old.shape[1:], *([old.shape] if len(old) > 1 else [])], old.copy()
    if FIELDS[field].takes_part:
        shapes += [(), *((count,) for count in range(1, old.shape[1]))]
        given = np.atleast_1d(_numbers(label, value, shapes))
        if field == "pair_friction" and given.shape == (1,):  # it slides alike in both directions
            given = given.repeat(2)
        new[:, : given.shape[-1]] = given
    else:
        new[:] = _numbers(label, value, shapes)
    return new


def _check_values(label: str, field: str, new: NumpyArray) -> None:
    least, most = FIELDS[field].least, FIELDS[field].most
    if (new < least).any():
        bound = f"below {least:g}" if least else "negative"
        raise OptionError(f"{label} gives {new.min():g}, but {field} cannot be {bound}.")
    if (new > most).any():
        raise OptionError(f"{label} gives {new.max():g}, but {field} cannot be above {most:g}.")
    if FIELDS[field].is_direction and not np.linalg.norm(new, axis=1).all():
        raise OptionError(f"{label} gives only zeros, which point nowhere.")
    if np.abs(new).max() > _LARGEST:
        raise OptionError(f"{label} gives a number beyond ±{_LARGEST:g}.")
    if field.endswith(fields.FLAGS) and not np.isin(new, (0, 1)).all():
        raise OptionError(f"{label} must give true or false.")


def _check_in_context(edited: mujoco.MjModel, before: mujoco.MjModel, edit: Edit) -> None:
    """Refuse what MuJoCo's compiler would: a moving body with no mass, or an empty range."""
    values = fields.read(edited, edit.field)[edit.rows]
    if edit.field in ("body_mass", "body_inertia"):
        vanishes = (values <= 0) & (fields.read(before, edit.field)[edit.rows] > 0)
        if vanishes[edited.body_dofnum[edit.rows] > 0].any():
            raise OptionError(f"{edit.key} must be above 0 for a body that has a joint.")
    if edit.field == "body_inertia" and (2 * values.max(1) > values.sum(1) * (1 + 1e-6)).any():
        raise OptionError(f"No moment of {edit.key} may exceed the sum of the other two.")
    for limits, field in FIELDS.items():
        if limits.endswith("range") and field.needs and edit.field in (limits, field.needs):
            low, high = fields.read(edited, limits)[edit.rows].T
            if (low >= high)[fields.read(edited, field.needs)[edit.rows] > 0].any():
                raise OptionError(f"With {edit.key}, {limits} must go from low to high.")
