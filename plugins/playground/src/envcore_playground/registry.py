"""Playground's `registry`, with `impl="mujoco"` and with no download. It keeps upstream's defaults.

A script that has `from mujoco_playground import registry` needs only that line changed.
"""

import copy
import dataclasses
from typing import Any

from mujoco_playground import registry as _upstreams

from envcore.jax_batch import PureEnv, find_device
from envcore.toolkit.aliases import OptionMap
from envcore.toolkit.trees import flatten
from envcore_playground import upstream
from envcore_playground.definitions import Randomizer, define, randomizer_of
from envcore_playground.randomizing import for_env
from envcore_playground.settings import TaskOptions
from envcore_playground.upstream_types import Config

__all__ = [
    "ALL_ENVS",
    "dm_control_suite",
    "get_default_config",
    "get_domain_randomizer",
    "load",
    "locomotion",
    "manipulation",
]

ALL_ENVS = _upstreams.ALL_ENVS
dm_control_suite = _upstreams.dm_control_suite
locomotion = _upstreams.locomotion
manipulation = _upstreams.manipulation


def get_default_config(env_name: str) -> Config:
    """Return a new copy of a registered task's default config."""
    make_config = define(env_name).recipe.make_config
    assert make_config
    return copy.deepcopy(make_config())


def load(
    env_name: str, config: Config | None = None, config_overrides: OptionMap | None = None
) -> PureEnv:
    """Load a registered task as pure functions. The config's `impl` may also be `"mujoco"`.

    As upstream, the overrides are written into `config`, and actions are not clipped.
    """
    definition, overrides = define(env_name), dict(config_overrides or {})
    if config is not None:
        own = copy.deepcopy(config)
        recipe = definition.recipe._replace(make_config=lambda: own)
        definition = dataclasses.replace(definition, recipe=recipe, defaults=dict(flatten(own)))
    impl = overrides.pop("impl", definition.defaults.get("impl", "jax"))
    options = TaskOptions(overrides, impl, use_push_randomization=True)
    _, task, steps = upstream.load(
        definition, options, find_device("cpu" if impl == "mujoco" else None)
    )
    if config is not None:
        config.update_from_flattened_dict(overrides | ({"impl": impl} if "impl" in config else {}))
    return PureEnv(task, steps)


def get_domain_randomizer(env_name: str) -> Randomizer | None:
    """Return a registered task's randomiser, or `None` if it has none."""
    if (randomizer := randomizer_of(env_name)) is None:
        return None

    def without_downloading(*arguments: Any, **keywords: Any) -> Any:
        env = upstream.load(env_name, TaskOptions(impl="jax"), find_device(None)).env
        return for_env(randomizer, env)(*arguments, **keywords)

    return without_downloading
