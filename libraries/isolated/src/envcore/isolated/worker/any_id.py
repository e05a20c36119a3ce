"""The maker of `isolated/Env-v0`: any id that the other Python's Gymnasium knows."""

from __future__ import annotations

import dataclasses
import importlib
import sys
from typing import Any

import gymnasium
from gymnasium.envs.registration import find_highest_version, get_env_id, parse_env_id

from .refusals import NoOpenGLError, UnsupportedError
from .search_path import search_current_folder


def make(
    id: str,
    kwargs: dict[str, Any],
    time_limit: int | None,
    no_opengl: str | None,
    render_mode: str | None = None,
) -> Any:
    """Make an env as `gymnasium.make` does. `no_opengl` says why MuJoCo could not draw, if so."""
    search_current_folder()
    module, _, name = id.rpartition(":")
    if module:
        importlib.import_module(module)
    kwargs = {**kwargs, **({"render_mode": render_mode} if render_mode else {})}
    in_kwargs = kwargs.pop("max_episode_steps", None)
    try:
        env = _made(name, time_limit or in_kwargs, kwargs)
    except (gymnasium.error.UnregisteredEnv, TypeError) as error:
        _explain(error, module, name)
        raise
    if no_opengl and "mujoco" in sys.modules:
        raise NoOpenGLError(no_opengl)
    if render_mode and render_mode not in env.metadata.get("render_modes", ()):
        raise UnsupportedError(f"It has no render mode {render_mode}. Leave render_mode out.")
    limit = env.spec.max_episode_steps if env.spec else time_limit
    env.metadata = {**env.metadata, "envcore_time_limit": limit}
    return env


def _made(name: str, limit: int | None, kwargs: dict[str, Any]) -> Any:
    if limit != -1:
        return gymnasium.make(name, max_episode_steps=limit, **kwargs)
    namespace, task, version = parse_env_id(name)  # Gymnasium 0.29 does not know -1
    newest = find_highest_version(namespace, task) if version is None else version
    spec = gymnasium.spec(get_env_id(namespace, task, newest))
    return gymnasium.make(dataclasses.replace(spec, max_episode_steps=None), **kwargs)


def _explain(error: Exception, module: str, name: str) -> None:
    """Raise an error with the remedy, if Gymnasium's means an unknown id or an old env."""
    old_gym = sys.modules.get("gym")
    old_ids = getattr(getattr(old_gym, "envs", None), "registry", {})
    is_unknown = isinstance(error, gymnasium.error.UnregisteredEnv)
    if is_unknown:
        is_old = name in getattr(old_ids, "env_specs", old_ids)
    else:
        is_old = bool(old_gym) and "gymnasium.Env" in str(error)
    if is_old:
        old_id = f"{module}:{name}" if module else name
        raise UnsupportedError(
            "It is an env of the old package gym, and not of Gymnasium. Add shimmy to requires, "
            "and give id=shimmy:GymV26Environment-v0 (for gym 0.21, GymV21Environment-v0) with "
            f'kwargs={{"env_id": "{old_id}"}}.'
        )
    if is_unknown and module:
        place = getattr(sys.modules[module], "__file__", None) or "a folder with no __init__.py"
        raise UnsupportedError(f"{error} Importing {module}, from {place}, did not register it.")
    if is_unknown:
        raise UnsupportedError(
            f"{error} If a package registers it, name that module first: id=MODULE:{name}."
        )
