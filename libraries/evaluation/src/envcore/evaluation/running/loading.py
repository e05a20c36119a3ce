"""Finds a policy's factory, or a user's wrapper, by its name."""

import contextlib
import os
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, TypeAlias

from envcore.errors import EnvcoreError, PolicyError
from envcore.evaluation.running.random_policy import random_policy
from envcore.toolkit.aliases import PolicyFactory
from envcore.toolkit.definitions import explain, load_definition
from envcore.toolkit.hosting import REGISTRY, Plugin, install_hint
from envcore.toolkit.redaction import hiding_secrets

Policy: TypeAlias = str | os.PathLike[str] | PolicyFactory

_FORMS = "A policy is random, module:name or file.py:name"


class OpenedPolicy(NamedTuple):
    """A policy's factory, and the plugin that loaded it from a file or an address, if one did."""

    factory: PolicyFactory
    plugin: Plugin | None = None

    @property
    def neutral_options(self) -> Collection[str]:
        """The names of the policy's options that change none of its answers."""
        return getattr(self.factory, "neutral_options", ()) if self.plugin else ()


def is_for_plugins(policy: object) -> bool:
    """Tell whether a policy is a file or an address, which the hook `load_policy` is asked for."""
    if not isinstance(policy, str):
        return isinstance(policy, os.PathLike)
    place, _, name = policy.rpartition(":")
    is_module = all(part.isidentifier() for part in place.split("."))
    return not (
        policy == "random" or (name.isidentifier() and (is_module or place.endswith(".py")))
    )


def text_options(policy: Policy) -> tuple[str, ...]:
    """Name the policy options that a command keeps as text. A user's own factory has none."""
    return ("version", "prompt") if is_for_plugins(policy) else ()


def short_name(env_id: str) -> str:
    """Give an id's name, such as `PickPlace`, without its namespace and version."""
    return re.sub(r"^.*[:/]|-v\d+$", "", env_id)


def named_for(policy: Policy, name: str) -> Policy:
    """Put a task's name wherever a policy has `{name}`."""
    if callable(policy) or "{name}" not in str(policy):
        return policy
    return os.fspath(policy).replace("{name}", name)


def load_factory(policy: Policy) -> PolicyFactory:
    """Return the factory of a policy that is given as Python code, importing it if it is a name."""
    if callable(policy):
        return policy
    if policy == "random":
        return random_policy
    if not all(str(policy).rpartition(":")):
        raise PolicyError(f"{_FORMS}, or a file or address that a plugin loads, not {policy!r}.")
    return load_definition(str(policy), "policy", PolicyError)


@contextlib.contextmanager
def open_policy(policy: Policy) -> Iterator[PolicyFactory]:
    """Yield the factory of any policy that `evaluate` takes. What a plugin opened is then closed.

    Args:
        policy: `"random"`, a factory or its name, or a file or address that a plugin loads.

    Raises:
        PolicyError: It cannot be loaded, or no plugin or more than one knows it.
    """
    with hiding_secrets(policy), opened(policy) as (factory, _):
        yield factory


@contextlib.contextmanager
def opened(policy: Policy) -> Iterator[OpenedPolicy]:
    """As `open_policy`, with the plugin. A user's own factory is never closed."""
    if not is_for_plugins(policy):
        yield OpenedPolicy(load_factory(policy))
        return
    source, claims = os.fsdecode(policy), list[OpenedPolicy]()  # type: ignore[arg-type]
    with contextlib.ExitStack() as stack:
        for plugin in REGISTRY.working():
            if (factory := _ask(plugin, source)) is not None:
                stack.callback(getattr(factory, "close", lambda: None))
                claims.append(OpenedPolicy(factory, plugin))
        if len(claims) > 1:
            names = " and ".join(f"{one.name} ({one.distribution})" for _, one in claims if one)
            raise PolicyError(
                f"The plugins {names} both load {source}. Leave one out with "
                "ENVCORE_DISABLE_PLUGINS."
            )
        yield claims[0] if claims else OpenedPolicy(_unclaimed(source))


def _ask(plugin: Plugin, source: str) -> PolicyFactory | None:
    if not vars(plugin.hooks).keys() & {"load_policy", "load_policy_0"}:
        return None
    try:
        factory: PolicyFactory | None = REGISTRY.call(plugin.hooks, "load_policy", source=source)
    except EnvcoreError:
        raise
    except Exception as error:
        raise PolicyError(
            f"{plugin.distribution} cannot load {source}: {explain(error)}"
        ) from error
    return factory


def _unclaimed(source: str) -> PolicyFactory:
    place, _, name = source.rpartition(":")
    if place and name.isidentifier() and "://" not in source:  # such as a module with a hyphen
        return load_factory(source)
    is_missing = "://" not in source and not os.path.exists(os.path.expanduser(source))  # noqa: PTH110, PTH111 (which never raise)
    cause = "there is no such file" if is_missing else "no installed plugin knows its kind"
    has_ours = any(plugin.name == "policies" for plugin in REGISTRY.working())
    hint = "" if has_ours else f" {install_hint('policies')}"
    raise PolicyError(
        f"Cannot load the policy {source!r}: {cause}. {_FORMS}, or a checkpoint or server that a "
        f"plugin loads.{hint}"
    )


def load_wrapper(wrapper: str | Callable[..., Any]) -> str | Callable[..., Any]:
    """Import a wrapper that is named as `file.py:Name`. Return any other unchanged."""
    if isinstance(wrapper, str) and all(wrapper.rpartition(":")):
        return load_definition(wrapper, "wrapper")
    return wrapper
