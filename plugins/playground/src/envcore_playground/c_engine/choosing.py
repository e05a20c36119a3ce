"""Decides whether a task runs on the C engine."""

import enum
import itertools

import jax
import mujoco
import numpy as np

from envcore.jax_batch import Device
from envcore.toolkit.trees import flatten
from envcore_playground.physics.friction import can_touch
from envcore_playground.settings import TaskOptions

_NO_CONTACTS = int(mujoco.mjtDisableBit.mjDSBL_CONTACT) | int(
    mujoco.mjtDisableBit.mjDSBL_CONSTRAINT
)


class Use(enum.Enum):
    """When the C engine is used."""

    ALWAYS = enum.auto()
    WHERE_IT_HELPS = enum.auto()  # for a task that has contacts, and that it can serve
    NEVER = enum.auto()

    def is_for(self, model: mujoco.MjModel) -> bool:
        """Tell whether a task with this model is put on the C engine."""
        return self is Use.ALWAYS or (self is Use.WHERE_IT_HELPS and has_contacts(model))


def use_under(options: TaskOptions, device: Device) -> Use:
    """Read the user's choice. With 64-bit JAX it is no default, since it rounds to float32."""
    if options.impl == "mujoco":
        return Use.ALWAYS
    is_open = options.impl == "auto" and "impl" not in dict(flatten(options.config_overrides or {}))
    can_serve = device.platform == "cpu" and not jax.config.values["jax_enable_x64"]
    return Use.WHERE_IT_HELPS if is_open and can_serve else Use.NEVER


def has_contacts(model: mujoco.MjModel) -> bool:
    """Tell whether any two of a model's geoms can touch."""
    if model.opt.disableflags & _NO_CONTACTS:
        return False
    colliding = np.flatnonzero(model.geom_contype | model.geom_conaffinity).tolist()
    return model.npair > 0 or any(
        can_touch(model, *two) for two in itertools.combinations(colliding, 2)
    )
