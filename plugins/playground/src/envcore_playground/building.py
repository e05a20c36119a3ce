"""Constructs a task: on a config of its own, with our overrides, and downloading nothing."""

import contextlib
import copy
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
from ml_collections import ConfigDict
from mujoco_playground import wrapper
from mujoco_playground._src import mjx_env

from envcore import EnvcoreError, OptionError
from envcore.jax_batch import blame
from envcore.toolkit.aliases import OptionMap
from envcore.toolkit.mujoco_log import no_log_file
from envcore.toolkit.patching import LOCK, patched, patched_for_this_thread
from envcore_playground.robot_files import robot_files
from envcore_playground.upstream_types import Config, UpstreamEnv
from envcore_playground.vision.contexts import RenderContexts, noting_render_contexts


class Recipe(NamedTuple):
    """How a task is constructed. `make_config` is `None` where the factory finds its own config."""

    name: str
    factory: Callable[..., UpstreamEnv]
    make_config: Callable[[], Config] | None


class Built(NamedTuple):
    """A task, whether its robot has stand-in meshes, and the render contexts that it has made."""

    env: UpstreamEnv
    has_stand_ins: bool
    contexts: RenderContexts


class _ConfigReached(BaseException):
    """Stops a task's constructor once it has shown its class and its config."""


def class_of(factory: Callable[..., UpstreamEnv]) -> type | None:
    """Return the task's class, if the factory is that class or a partial of it."""
    called = getattr(factory, "func", factory)
    is_task = isinstance(called, type) and issubclass(called, mjx_env.MjxEnv)
    return called if is_task and not issubclass(called, wrapper.Wrapper) else None  # type: ignore[arg-type,return-value]


def peek(recipe: Recipe, assets: Path | None) -> tuple[type, Config]:
    """Find a task's class and its default config, by running only the start of its constructor."""

    def stop(env: UpstreamEnv) -> None:
        raise _ConfigReached(type(env), copy.deepcopy(env._config))

    try:
        _construct(recipe, {}, assets, True, stop)
    except _ConfigReached as reached:
        task_class, config = reached.args
    return task_class, config


def build(
    recipe: Recipe, overrides: OptionMap, assets: Path | None, may_stand_in: bool = False
) -> Built:
    """Construct a task, with the robots of a copy of Menagerie, or else the installed ones.

    With `may_stand_in`, a robot whose meshes are only seen gets stand-ins for them.
    """
    return _construct(recipe, overrides, assets, may_stand_in, lambda env: None)


def _construct(
    recipe: Recipe,
    overrides: OptionMap,
    assets: Path | None,
    may_stand_in: bool,
    when_configured: Callable[[UpstreamEnv], None],
) -> Built:
    with (
        LOCK,
        no_log_file(),
        robot_files(assets, may_stand_in) as stood_in,
        noting_render_contexts() as contexts,
        # Reacher compares versions as text, and so takes MuJoCo 3.17 for older than 3.3.
        patched(mujoco.MjSpec, "find_body", mujoco.MjSpec.body),
        _configuring(class_of(recipe.factory), overrides, when_configured) as configured,
    ):
        try:
            env = recipe.factory(**_arguments(recipe, overrides))
        except EnvcoreError:
            raise
        except Exception as error:
            place = f" from {assets}" if assets else ""
            given = f" with {overrides}" if overrides else ""
            if isinstance(error, ValueError):
                detail = " ".join(str(error).split())
            else:
                detail = blame(error)
            raise OptionError(
                f"Playground cannot load {recipe.name}{place}{given}: {detail}"
            ) from error
    if not isinstance(env, mjx_env.MjxEnv):
        raise OptionError(
            f"The task {recipe.name} must give an MjxEnv of Playground's, not a "
            f"{type(env).__name__}."
        )
    if env.unwrapped not in configured:
        raise OptionError(
            f"{recipe.name} must construct its task again, and before any other, and that task "
            "must call super().__init__(config, config_overrides)."
        )
    return Built(env, bool(stood_in), contexts)


def _arguments(recipe: Recipe, overrides: OptionMap) -> dict[str, Config]:
    """Give the factory a config of its own, where one is known."""
    if recipe.make_config is None:
        return {}
    config = copy.deepcopy(recipe.make_config())
    # Already here, for a constructor that reads its config before it passes it on.
    known = {key: value for key, value in overrides.items() if key in config}
    config.update_from_flattened_dict(known)
    parameter = inspect.signature(recipe.factory).parameters.get("config_overrides")
    is_required = parameter is not None and parameter.default is parameter.empty
    return {"config": config, **({"config_overrides": None} if is_required else {})}


@contextlib.contextmanager
def _configuring(
    task_class: type | None, overrides: OptionMap, when_configured: Callable[[UpstreamEnv], None]
) -> Iterator[list[UpstreamEnv]]:
    """Add our overrides to the config of the first task that is constructed. Yield that task.

    Upstream writes overrides into the config that it is given, often a default that every later
    task shares. So afterwards the task keeps the values, and that object gets its own back.
    """
    initialise, configured = mjx_env.MjxEnv.__init__, list[UpstreamEnv]()

    def with_ours(env: UpstreamEnv, config: Config, config_overrides: Any = None) -> None:
        if configured or not isinstance(env, task_class or object):
            initialise(env, config, config_overrides)
            return
        configured.append(env)
        stack.callback(_unshare, env, config, copy.deepcopy(config))
        initialise(env, config, config_overrides)
        config.update_from_flattened_dict(dict(overrides))
        initialise(env, config)
        when_configured(env)

    with contextlib.ExitStack() as stack:
        stack.enter_context(patched_for_this_thread(mjx_env.MjxEnv, "__init__", with_ours))
        yield configured


def _unshare(env: UpstreamEnv, config: Config, before: Config) -> None:
    own = ConfigDict()
    for key, value in config.items():
        own[key] = value  # the same sections, which the task may hold by themselves
    for name in [name for name, value in vars(env).items() if value is config]:
        setattr(env, name, own.lock())
    with config.unlocked():
        for key in list(config):
            del config[key]
        for key, value in before.items():
            config[key] = value
    if not before.is_locked:
        config.unlock()
