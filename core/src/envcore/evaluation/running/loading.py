"""Finds a policy's factory, or a user's wrapper, by its name."""

from collections.abc import Callable
from typing import Any

from envcore._host.aliases import PolicyFactory
from envcore.errors import PolicyError
from envcore.evaluation.running.random_policy import random_policy
from envcore.toolkit.definitions import load_definition


def load_factory(policy: str | PolicyFactory) -> PolicyFactory:
    """Return a policy's factory, importing it if `policy` is its name."""
    if callable(policy):
        return policy
    if policy == "random":
        return random_policy
    if not all(str(policy).rpartition(":")):
        raise PolicyError(f"A policy is random, module:name or file.py:name, not {policy!r}.")
    return load_definition(str(policy), "policy", PolicyError)


def load_wrapper(wrapper: str | Callable[..., Any]) -> str | Callable[..., Any]:
    """Import a wrapper that is named as `file.py:Name`. Return any other unchanged."""
    if isinstance(wrapper, str) and all(wrapper.rpartition(":")):
        return load_definition(wrapper, "wrapper")
    return wrapper
