"""Finds a policy's factory, or a user's wrapper, by its name."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from envcore._host.aliases import PolicyFactory
from envcore.errors import EnvcoreError, OptionError, PolicyError, suggest
from envcore.evaluation.running.faults import explain
from envcore.evaluation.running.random_policy import random_policy
from envcore.evaluation.user_files import import_file


def load_factory(policy: str | PolicyFactory) -> PolicyFactory:
    """Return a policy's factory, importing it if `policy` is its name."""
    if callable(policy):
        return policy
    if policy == "random":
        return random_policy
    if not all(str(policy).rpartition(":")):
        raise PolicyError(f"A policy is random, module:name or file.py:name, not {policy!r}.")
    return _load(str(policy), "policy", PolicyError)


def load_wrapper(wrapper: str | Callable[..., Any]) -> str | Callable[..., Any]:
    """Import a wrapper that is named as `file.py:Name`. Return any other unchanged."""
    if isinstance(wrapper, str) and all(wrapper.rpartition(":")):
        return _load(wrapper, "wrapper", OptionError)
    return wrapper


def _load(spec: str, kind: str, refusal: type[EnvcoreError]) -> Callable[..., Any]:
    place, _, name = spec.rpartition(":")
    try:
        module = import_file(Path(place)) if place.endswith(".py") else _import_module(place)
    except (Exception, SystemExit) as error:
        raise refusal(f"Cannot import the {kind} {spec}: {explain(error)}") from error
    found: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(found):
        public = [known for known in getattr(module, "__all__", vars(module)) if known[0] != "_"]
        raise refusal(f"{place} has no function {name!r}. {suggest(name, public)}")
    return found


def _import_module(name: str) -> Any:
    if str(Path.cwd()) not in sys.path:  # as `python -m` has it, and an installed command has not
        sys.path.append(str(Path.cwd()))
    return importlib.import_module(name)
