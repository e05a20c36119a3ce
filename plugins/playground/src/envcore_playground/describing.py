"""What `envcore info` and run folders are told of a task."""

from envcore import OptionError
from envcore.jax_batch import JaxOptions
from envcore.options import defaults_of
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked
from envcore.toolkit.mujoco_numbers import numbers_of
from envcore_playground.building import build
from envcore_playground.definitions import TaskDefinition, define, find_randomizer
from envcore_playground.physics.effects import changeable
from envcore_playground.settings import TaskOptions, overrides_for
from envcore_playground.task_models import with_mjx_edits
from envcore_playground.upstream_types import UpstreamEnv


def described_options() -> OptionDict:
    """List our options, with their defaults."""
    return defaults_of(TaskOptions, JaxOptions)


def described_task(task: Unchecked, given: OptionMap) -> OptionDict:
    """List the keys of a task's config and model, under a user's options."""
    definition = define(task)
    options = {f"config_overrides: {key}": value for key, value in definition.defaults.items()}
    env = _plain(definition, given, definition.is_stock)
    keys = changeable(with_mjx_edits(env.mj_model, env.mjx_model))
    return options | {f"model: {key}": value for key, value in keys.items()}


def described_sources(task: Unchecked, given: OptionMap) -> OptionDict:
    """List a user's own code among these options, and the model that their task compiles.

    That model stands for its XML and its assets, wherever the task reads them from. Installed
    meshes that no policy sees are left out: their packages' versions stand for them.
    """
    definition = define(task)
    sources: OptionDict = {}
    if given.get("randomizer") is not None:
        sources["randomizer"] = find_randomizer(given["randomizer"])
    if not definition.is_stock:
        sources["task"] = definition.recipe.factory
        sources["config"] = {key: repr(value) for key, value in definition.defaults.items()}
        are_unseen = given.get("obs_type", "state") == "state" and definition.assets() is None
        try:
            env = _plain(definition, given, are_unseen)
        except OptionError:  # it needs its meshes; a fault of its own shows again
            env = _plain(definition, given, False)
        sources["model (its XML and assets)"] = numbers_of(env.mj_model)
    return sources


def _plain(definition: TaskDefinition, given: OptionMap, may_stand_in: bool) -> UpstreamEnv:
    options = TaskOptions(given.get("config_overrides"), "jax")
    overrides = overrides_for(definition, options, "cpu")
    return build(definition.recipe, overrides, definition.assets(), may_stand_in).env
