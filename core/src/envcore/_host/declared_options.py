"""The options that an env declares, and dotted keys that reach inside them."""

import contextlib
import inspect
from collections.abc import Collection, Mapping

import gymnasium
from gymnasium.envs.registration import load_env_creator

from envcore import api
from envcore._host.ids import find_spec, plugin_info, resolve_id
from envcore._host.registry import REGISTRY
from envcore.errors import OptionError
from envcore.toolkit.aliases import OptionDict, OptionMap


def nest_dotted(env_id: str, options: OptionMap) -> OptionDict:
    """Turn `{"model.a.b": 1}` into `{"model": {"a.b": 1}}`, if the env declares `model`.

    Any other dotted key is left whole.

    Args:
        env_id: Any id that Gymnasium knows.
        options: As a command read them.
    """
    plain = {key: value for key, value in options.items() if "." not in key}
    if len(plain) == len(options):
        return plain
    declared, nested = _declared_names(env_id, plain), dict(plain)
    for key in (key for key in options if "." in key):
        name, _, inner = key.partition(".")
        if key in declared or name not in declared:
            nested[key] = options[key]
            continue
        entries = nested.get(name, {})
        if not isinstance(entries, Mapping) or inner in entries:
            raise OptionError(f"{key} is set, and so is {name}={entries!r}. Give it once.")
        nested[name] = {**entries, inner: options[key]}
    return nested


def _declared_names(env_id: str, options: OptionDict) -> Collection[str]:
    with contextlib.suppress(ImportError, gymnasium.error.Error):  # making the env says more
        spec = find_spec(resolve_id(env_id))
        if not plugin_info(spec.id):
            creator = spec.entry_point or spec.vector_entry_point
            loaded = load_env_creator(creator) if isinstance(creator, str) else creator
            return {*spec.kwargs, *(inspect.signature(loaded).parameters if loaded else ())}
        hooks = REGISTRY.owner("env", spec.id).hooks
        described = REGISTRY.call(hooks, "describe_options", env_id=spec.id)
        if described is not None or spec.nondeterministic:  # an outside simulator must not start
            return set(described or ())
        with contextlib.suppress(Exception), api.make(env_id, **options) as env:
            return set(inspect.signature(type(env.unwrapped)).parameters)
    return ()
