"""The functions that users call: `make`, `make_vec`, `make_jax`, `wrap` and `render`."""

import contextlib
import importlib
import importlib.util
from collections.abc import Iterator
from typing import Any, TypeVar

import gymnasium
from gymnasium.vector import VectorEnv

from envcore._host.arguments import (
    checked_limit,
    parse_autoreset_mode,
    require_int,
    with_batch_limit,
)
from envcore._host.default_view import DEFAULT_VIEW
from envcore._host.ids import check_outside_flags, find_spec, plugin_info, resolve_id
from envcore._host.infos import keep_info_values
from envcore._host.memory import require_memory
from envcore._host.registry import REGISTRY
from envcore._host.wrappers import Wrapper, Wrappers, apply_wrapper, label_of, paired_wrappers
from envcore.errors import OptionError, PluginError, SetupError, UnknownOptionError
from envcore.hookspecs import AnyEnv, HasPureForm
from envcore.toolkit.aliases import Batch, OptionDict, OptionMap, Rendering, SingleEnv, Unchecked

EnvT = TypeVar("EnvT", "gymnasium.Env[Any, Any]", "VectorEnv[Any, Any, Any]")

_LEAST_BYTES_PER_ENV = 100  # any env; plugins check again with their own figure
_NOT_FOR_PURE_ENVS = {
    **dict.fromkeys(
        ["render_mode", "width", "height", "camera", "render_size", "obs_quality"],
        "a pure env does not draw. Use envcore.make for pictures",
    ),
    **dict.fromkeys(
        ["num_envs", "autoreset_mode", "vectorization_mode", "fresh_starts", "action_repeat"],
        "it gives one step of one env. Batches, restarts and repeats are for "
        "envcore.jax_batch.wrap_for_training",
    ),
    "array_type": "its arrays are JAX's",
    "device": "it runs where JAX runs the function that calls it",
    "wrappers": "those are for Gymnasium's envs. Use Brax's or Playground's wrappers",
}


def make(env_id: str, *, wrappers: Wrappers = (), **options: Unchecked) -> SingleEnv:
    """Make an env as `gymnasium.make` does, with better errors and with wrappers by name.

    Args:
        env_id: Any id that Gymnasium knows.
        wrappers: Applied in order. Each is as for `wrap`, or a pair of that and its options.
        options: For the env. `max_episode_steps=None` is the id's limit, and -1 is none.

    Raises:
        UnknownNameError: No plugin offers the id or a wrapper.
        OptionError: An option is unknown or unusable.
    """
    env_id = resolve_id(env_id)
    named = _check_wrappers(wrappers)
    check_outside_flags(env_id, options)
    _rename_id(env_id, options)
    limit = checked_limit(options.pop("max_episode_steps", None))
    with _own_errors():
        env = gymnasium.make(env_id, max_episode_steps=limit, **options)
    return wrap_all(env, named)


def make_vec(
    env_id: str, num_envs: int = 1, *, wrappers: Wrappers = (), **options: Unchecked
) -> Batch:
    """Make a vector env: the plugin's native one if it has one, and else Gymnasium's.

    Args:
        env_id: Any id that Gymnasium knows.
        num_envs: How many envs it has.
        wrappers: As for `make`. Each is given the vector env.
        options: For the env. `autoreset_mode` and `max_episode_steps` work for every id, and
            `vectorization_mode="sync"` or `"async"` asks for Gymnasium's own.

    Raises:
        UnknownNameError: No plugin offers the id or a wrapper.
        OptionError: An option is unknown or unusable.
        BatchTooLargeError: The vector env cannot fit in memory.
    """
    env_id = resolve_id(env_id)
    num_envs = require_int("num_envs", num_envs, minimum=1)
    require_memory(num_envs, _LEAST_BYTES_PER_ENV)
    named = _check_wrappers(wrappers)
    check_outside_flags(env_id, options)
    _rename_id(env_id, options)
    if "autoreset_mode" in options and not _takes_autoreset_mode(env_id, options):
        mode = parse_autoreset_mode(options.pop("autoreset_mode"))
        options["vector_kwargs"] = {**options.get("vector_kwargs", {}), "autoreset_mode": mode}
        options["vectorization_mode"] = options.get("vectorization_mode") or "sync"
    if (limit := checked_limit(options.pop("max_episode_steps", None))) is not None:
        options["max_episode_steps"] = limit
    if limit == -1 and not _asks_for_single_envs(options):
        spec = find_spec(env_id)
        if spec.vector_entry_point is not None and not plugin_info(env_id):
            options = with_batch_limit(options, spec.max_episode_steps)
    with _own_errors():
        envs = gymnasium.make_vec(env_id, num_envs, **options)
    keep_info_values(envs)
    return wrap_all(envs, named)


def _rename_id(env_id: str, options: dict[str, Unchecked]) -> None:
    """Pass a plugin's option `id` on as `id_`, since Gymnasium's own first argument is `id`."""
    if "id" in options and plugin_info(env_id):
        options["id_"] = options.pop("id")


def make_jax(env_id: str, **options: Unchecked) -> Any:
    """Make one env as pure JAX functions, with the interface of Brax's `Env`.

    Args:
        env_id: An id of Brax, Playground, Push-T or another JAX plugin.
        options: As for `make`, except those for rendering, wrappers and autoreset.

    Returns:
        An `envcore.jax_batch.PureEnv`.

    Raises:
        OptionError: The simulator cannot be pure, or an option means nothing here.
        SetupError: JAX is not installed.
    """
    env_id = resolve_id(env_id)
    for name in (name for name in options if name in _NOT_FOR_PURE_ENVS):
        raise OptionError(f"make_jax does not take {name}: {_NOT_FOR_PURE_ENVS[name]}.")
    if find_spec(env_id).nondeterministic:
        raise OptionError(
            f"{env_id} cannot be pure functions: its state is in an outside simulator, which a "
            "seed does not control. Use envcore.make."
        )
    if not importlib.util.find_spec("jax"):
        raise SetupError("make_jax needs JAX. Run: pip install jax")
    with make(env_id, disable_env_checker=True, **options) as env:
        if not isinstance(inner := env.unwrapped, HasPureForm):
            raise OptionError(
                f"{env_id} cannot be pure functions: it keeps its state in Python objects, and "
                "offers no pure_form. Use envcore.make."
            )
        return inner.pure_form(env.spec.max_episode_steps if env.spec else None)


@contextlib.contextmanager
def _own_errors() -> Iterator[None]:
    """Raise an `UnknownOptionError` as the plugin wrote it.

    Gymnasium raises each `TypeError` anew, with all the options appended to its text.
    """
    try:
        yield
    except UnknownOptionError as error:
        own = error.__context__
        raise (own if isinstance(own, UnknownOptionError) else error) from None


def wrap(env: EnvT, name: Wrapper, /, **options: Unchecked) -> EnvT:
    """Put an env or a vector env inside a wrapper.

    Args:
        env: The env or vector env.
        name: The name of a plugin's wrapper, or a class or function that takes the env.
        options: For the wrapper.

    Raises:
        UnknownNameError: No plugin offers the name.
        OptionError: The wrapper does not fit, as when it is only for single envs.
    """
    wrapped: EnvT
    if callable(name):
        wrapped, source = apply_wrapper(name, env, options), f"The wrapper {label_of(name)}"
    else:
        owner = REGISTRY.owner("wrapper", name)
        wrapped = REGISTRY.call(owner.hooks, "wrap", env=env, name=name, options=options)
        source = f"The wrapper {name!r} of {owner.distribution}"
    expected = VectorEnv if isinstance(env, VectorEnv) else gymnasium.Env
    if not isinstance(wrapped, expected):
        raise (OptionError if callable(name) else PluginError)(
            f"{source} returned {type(wrapped).__name__}; given a {expected.__name__}, it must "
            "return one."
        )
    return wrapped


def render(env: AnyEnv, view: str = "default", **options: Unchecked) -> Rendering:
    """Draw a view as an RGB frame, or one per env for a vector env.

    Args:
        env: The env or vector env.
        view: The name of a plugin's view. The default is `env.render()`.
        options: For the view.

    Raises:
        UnknownNameError: No plugin offers the view.
        OptionError: The env was made with no render mode, or an option is unusable.
    """
    if view == "default":
        return REGISTRY.call(DEFAULT_VIEW, "render", env=env, view=view, options=options)
    owner = REGISTRY.owner("view", view)
    frame = REGISTRY.call(owner.hooks, "render", env=env, view=view, options=options)
    if frame is None:
        raise PluginError(f"The view {view!r} of {owner.distribution} cannot draw {env}.")
    return frame


def _asks_for_single_envs(options: OptionMap) -> bool:
    mode = options.get("vectorization_mode")
    return getattr(mode, "value", mode) in ("sync", "async")


def _takes_autoreset_mode(env_id: str, options: OptionMap) -> bool:
    """Return whether these options make an id's own batch, to which that option is passed."""
    mode = options.get("vectorization_mode")
    if getattr(mode, "value", mode) == "vector_entry_point" or (
        mode is None and find_spec(env_id).entry_point is None
    ):
        return True
    info = plugin_info(env_id)
    return bool(info and info.vectorized) and not _asks_for_single_envs(options)


def _check_wrappers(wrappers: Wrappers) -> list[tuple[Wrapper, OptionDict]]:
    """Refuse unknown wrappers before the env is built, which may take minutes."""
    pairs = paired_wrappers(wrappers)
    for wrapper, _ in pairs:
        if isinstance(wrapper, str):
            REGISTRY.owner("wrapper", wrapper)
    return pairs


def wrap_all(env: EnvT, named: list[tuple[Wrapper, OptionDict]]) -> EnvT:
    """Apply each wrapper in turn. If one fails, close the env.

    Args:
        env: The env or vector env.
        named: From `paired_wrappers`.
    """
    try:
        for name, options in named:
            env = wrap(env, name, **options)
    except BaseException:
        env.close()
        raise
    return env
