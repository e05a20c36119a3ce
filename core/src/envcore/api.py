"""`make`, `make_vec`, `wrap` and `render`."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id
from gymnasium.vector import VectorEnv

from envcore._host.arguments import (
    checked_limit,
    parse_autoreset_mode,
    reject_unknown,
    require_int,
    with_batch_limit,
)
from envcore._host.memory import require_memory
from envcore._host.registry import REGISTRY
from envcore.errors import OptionError, PluginError
from envcore.hookspecs import AnyEnv, hookimpl

Wrappers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]]
EnvT = TypeVar("EnvT", "gymnasium.Env[Any, Any]", "VectorEnv[Any, Any, Any]")

_LEAST_BYTES_PER_ENV = 100  # any env; plugins check again with their own figure


def make(env_id: str, *, wrappers: Wrappers = (), **options: Any) -> "gymnasium.Env[Any, Any]":
    """What `gymnasium.make` returns, with better errors, inside the named wrappers."""
    env_id = resolve_id(env_id)
    named = _check_wrappers(wrappers)
    limit = checked_limit(options.pop("max_episode_steps", None))
    return _wrap_all(gymnasium.make(env_id, max_episode_steps=limit, **options), named)


def make_vec(
    env_id: str, num_envs: int = 1, *, wrappers: Wrappers = (), **options: Any
) -> "VectorEnv[Any, Any, Any]":
    """A batch: the plugin's own if it has one, else Gymnasium's. Wrappers go round the batch.

    `autoreset_mode` and `max_episode_steps` work for every id, and `vectorization_mode="sync"` or
    `"async"` asks for Gymnasium's batch of single envs.
    """
    env_id = resolve_id(env_id)
    num_envs = require_int("num_envs", num_envs, minimum=1)
    require_memory(num_envs, _LEAST_BYTES_PER_ENV)
    named = _check_wrappers(wrappers)
    if "autoreset_mode" in options and not _takes_autoreset_mode(env_id, options):
        mode = parse_autoreset_mode(options.pop("autoreset_mode"))
        options["vector_kwargs"] = {**options.get("vector_kwargs", {}), "autoreset_mode": mode}
        options["vectorization_mode"] = options.get("vectorization_mode") or "sync"
    if (limit := checked_limit(options.pop("max_episode_steps", None))) is not None:
        options["max_episode_steps"] = limit
    if limit == -1 and not _asks_for_single_envs(options):
        spec = find_spec(env_id)
        if spec.vector_entry_point is not None:
            options = with_batch_limit(options, spec.max_episode_steps)
    return _wrap_all(gymnasium.make_vec(env_id, num_envs, **options), named)


def wrap(env: EnvT, name: str, /, **options: Any) -> EnvT:
    """Put a single env or a batch inside a plugin's wrapper."""
    owner = REGISTRY.owner("wrapper", name)
    wrapped: EnvT = REGISTRY.call(owner.hooks, "wrap", env=env, name=name, options=options)
    expected = VectorEnv if isinstance(env, VectorEnv) else gymnasium.Env
    if not isinstance(wrapped, expected):
        raise PluginError(
            f"wrap of {owner.distribution} returned {type(wrapped).__name__} for {name!r}; given "
            f"a {expected.__name__}, it must return one."
        )
    return wrapped


def render(env: AnyEnv, view: str = "default", **options: Any) -> Any:
    """Draw a view of an env as an RGB frame, or one per env for a batch."""
    if view == "default":
        return REGISTRY.call(_DEFAULT_VIEW, "render", env=env, view=view, options=options)
    owner = REGISTRY.owner("view", view)
    frame = REGISTRY.call(owner.hooks, "render", env=env, view=view, options=options)
    if frame is None:
        raise PluginError(f"The view {view!r} of {owner.distribution} cannot draw {env}.")
    return frame


class _DefaultView:
    @hookimpl
    def render(self, env: AnyEnv, options: dict[str, Any]) -> Any:
        reject_unknown(options, (), "the default view")
        if env.render_mode is None:
            raise OptionError('This env does not draw: make it with render_mode="rgb_array".')
        return env.render()


_DEFAULT_VIEW = _DefaultView()


def resolve_id(env_id: str) -> str:
    """The id as Gymnasium should get it, or an error with the nearest id or the missing extra."""
    if not isinstance(env_id, str):
        raise OptionError(f"An env id is a string such as 'name/Task-v0', not {env_id!r}.")
    env_id = env_id.removeprefix("envcore:")
    versioned = any(known.rpartition("-v")[0] == env_id for known in gymnasium.registry)
    if not (":" in env_id or env_id in gymnasium.registry or versioned):
        REGISTRY.owner("env", env_id)
    return env_id


def find_spec(env_id: str) -> EnvSpec:
    """Of an id from `resolve_id`, which may name a module to import, or lack its version."""
    module, _, name = env_id.rpartition(":")
    if module:
        importlib.import_module(module)
    namespace, task, version = parse_env_id(name)
    newest = find_highest_version(namespace, task) if version is None else version
    return gymnasium.spec(get_env_id(namespace, task, newest))


def _asks_for_single_envs(options: Mapping[str, Any]) -> bool:
    mode = options.get("vectorization_mode")
    return getattr(mode, "value", mode) in ("sync", "async")


def _takes_autoreset_mode(env_id: str, options: Mapping[str, Any]) -> bool:
    return not _asks_for_single_envs(options) and any(
        info.vectorized and env_id in (info.id, info.id.rpartition("-v")[0])
        for plugin in REGISTRY.working()
        for info in plugin.catalog.envs
    )


def _check_wrappers(wrappers: Wrappers) -> list[tuple[str, Mapping[str, Any]]]:
    """Before the env is built, which may take minutes."""
    named = []
    for item in [wrappers] if isinstance(wrappers, str) else wrappers:
        match item:
            case str(name):
                named.append((name, dict[str, Any]()))
            case (str(name), Mapping() as options):
                named.append((name, dict(options)))
            case _:
                raise OptionError(f"A wrapper is a name or a (name, options) pair, not {item!r}.")
        REGISTRY.owner("wrapper", name)
    return list(named)


def _wrap_all(env: EnvT, named: list[tuple[str, Mapping[str, Any]]]) -> EnvT:
    try:
        for name, options in named:
            env = wrap(env, name, **options)
    except BaseException:
        env.close()
        raise
    return env
