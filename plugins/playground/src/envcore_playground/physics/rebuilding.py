"""Constructs a task again, with a user's changes to its model."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import mujoco
from mujoco import mjx

from envcore import OptionError
from envcore.toolkit.mujoco_log import no_log_file
from envcore.toolkit.patching import patched_for_this_thread
from envcore_playground.building import Built
from envcore_playground.physics.edits import Edit, apply_edits
from envcore_playground.task_models import names_of_mjx_model, with_mjx_edits
from envcore_playground.upstream_types import MjxModel

_FLUID = ("density", "viscosity", "wind")


def rebuilt(
    build: Callable[[], Built], like: mujoco.MjModel, edits: Sequence[Edit], on_c_engine: bool
) -> Built:
    """Construct a task whose model, which is `like` this one, has these edits.

    They are made as the task hands its model to MJX, so that what it then reads from the model
    follows them, such as the mass that scales its pushes. They are made again at the end, in case
    it has overwritten them.
    """
    put_model = functools.partial(_put, mjx.put_model, on_c_engine)

    def edit_and_put(model: mujoco.MjModel, *arguments: Any, **keywords: Any) -> MjxModel:
        if model.names == like.names and model.nbuffer == like.nbuffer:
            apply_edits(model, edits)
        return put_model(model, *arguments, **keywords)

    with patched_for_this_thread(mjx, "put_model", edit_and_put):
        built = build()
    env = built.env
    with no_log_file():
        merged = with_mjx_edits(env.mj_model, env.mjx_model)
        for model in (merged, env.mj_model):
            apply_edits(model, edits)
    edited = put_model(merged, impl=env.mjx_model.impl.value)
    for name in names_of_mjx_model(env):
        setattr(env.unwrapped, name, edited)
    return built


def _put(
    put_model: Callable[..., MjxModel],
    on_c_engine: bool,
    model: mujoco.MjModel,
    *arguments: Any,
    **keywords: Any,
) -> MjxModel:
    """Make MJX's model. It refuses air under one integrator, which the C engine does not mind."""
    try:
        return put_model(model, *arguments, **keywords)
    except NotImplementedError as error:
        if not on_c_engine:
            raise OptionError(
                f'MJX cannot run this task with these changes ({error}). Use impl="mujoco".'
            ) from error
    airless = copy.copy(model)
    for name in _FLUID:
        setattr(airless.opt, name, 0 * getattr(model.opt, name))
    air = {f"opt.{name}": jnp.array(getattr(model.opt, name), float) for name in _FLUID}
    return put_model(airless, *arguments, **keywords).tree_replace(air)
