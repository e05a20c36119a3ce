"""Finds Gymnasium's spec for an id as a user wrote it, and checks options against that."""

import importlib

import gymnasium
from gymnasium.envs.registration import (
    EnvSpec,
    find_highest_version,
    get_env_id,
    load_env_creator,
    parse_env_id,
)

from envcore._host.arguments import defaults_in_signature, refuse_text_for_flags
from envcore._host.registry import REGISTRY
from envcore.catalog import EnvInfo
from envcore.errors import OptionError
from envcore.toolkit.aliases import OptionMap


def resolve_id(env_id: str) -> str:
    """Return an id in the form that Gymnasium takes.

    An unknown id is an error that names the nearest id, or the extra to install.

    Args:
        env_id: As a user wrote it.
    """
    if not isinstance(env_id, str):
        raise OptionError(f"An env id is a string such as 'name/Task-v0', not {env_id!r}.")
    env_id = env_id.removeprefix("envcore:")
    versioned = any(known.rpartition("-v")[0] == env_id for known in gymnasium.registry)
    if not (":" in env_id or env_id in gymnasium.registry or versioned):
        REGISTRY.owner("env", env_id)
    return env_id


def find_spec(env_id: str) -> EnvSpec:
    """Look up Gymnasium's spec for an id that `resolve_id` returned.

    Args:
        env_id: It may name a module to import first, and may lack its version.
    """
    module, _, name = env_id.rpartition(":")
    if module:
        importlib.import_module(module)
    namespace, task, version = parse_env_id(name)
    newest = find_highest_version(namespace, task) if version is None else version
    return gymnasium.spec(get_env_id(namespace, task, newest))


def plugin_info(env_id: str) -> EnvInfo | None:
    """Return what a plugin declares of an id, or `None` if the id is no plugin's.

    Args:
        env_id: As for `find_spec`, but nothing is imported.
    """
    name = env_id.rpartition(":")[2]
    infos = (info for plugin in REGISTRY.working() for info in plugin.catalog.envs)
    found = [info for info in infos if name in (info.id, info.id.rpartition("-v")[0])]
    return max(found, key=lambda info: parse_env_id(info.id)[2] or 0, default=None)


def check_outside_flags(env_id: str, options: OptionMap) -> None:
    """Check a third-party id's options against its defaults. A plugin checks its own."""
    if any(isinstance(value, str) for value in options.values()):
        spec = find_spec(env_id)
        creator = spec.entry_point or spec.vector_entry_point
        if not plugin_info(env_id):
            loaded = load_env_creator(creator) if isinstance(creator, str) else creator
            refuse_text_for_flags(options, defaults_in_signature(loaded) | spec.kwargs)
