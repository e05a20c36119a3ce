"""Our errors. Each derives from `EnvcoreError` and from the builtin that users would catch."""

import difflib
from collections.abc import Iterable

import gymnasium

__all__ = [
    "ActionError",
    "BatchTooLargeError",
    "ClusterError",
    "DataError",
    "EnvcoreError",
    "NoChunksError",
    "OptionError",
    "OutputError",
    "PluginError",
    "PolicyError",
    "RefusedActionError",
    "ResetNeededError",
    "SetupError",
    "SimulatorError",
    "UnknownNameError",
    "UnknownOptionError",
    "WaitTimeoutError",
    "suggest",
    "summarize",
]


class EnvcoreError(Exception):
    """Base of every error that envcore and its plugins raise on purpose."""


class OptionError(EnvcoreError, ValueError):
    """An option, seed or other argument is unknown or has an unusable value."""


class UnknownOptionError(OptionError, TypeError):
    """No option has this name. It is also a `TypeError`, which TorchRL expects in this case."""


class ActionError(EnvcoreError, ValueError):
    """An action is misshapen or not finite. The env is unchanged."""


class UnknownNameError(EnvcoreError, ValueError, gymnasium.error.UnregisteredEnv):
    """No plugin offers this env id, wrapper or view."""


class DataError(EnvcoreError, ValueError):
    """Stored data is missing, damaged, or from a newer release."""


class OutputError(EnvcoreError, OSError):
    """A file could not be written. What was at its path is unchanged."""


class PluginError(EnvcoreError, RuntimeError):
    """A plugin did not load, or broke the rules of a hook."""


class SetupError(EnvcoreError, ImportError, RuntimeError):
    """The machine lacks a package, library, display or device."""


class ResetNeededError(EnvcoreError, RuntimeError, gymnasium.error.ResetNeeded):
    """The env has no running episode."""


class BatchTooLargeError(EnvcoreError, MemoryError, ValueError):
    """A vector env would not fit in this machine's memory."""


class PolicyError(EnvcoreError, RuntimeError):
    """A policy could not be loaded, raised, or returned unusable actions."""


class RefusedActionError(PolicyError, ActionError):
    """In a run, the env refused what the policy returned."""


class NoChunksError(PolicyError, OptionError):
    """A policy gives fewer actions in one answer than the run asks for."""


class SimulatorError(EnvcoreError, RuntimeError):
    """In a run, the simulator failed too often, or raised an error of its own."""


class ClusterError(EnvcoreError, RuntimeError):
    """Ray could not be joined, or could not run a task."""


class WaitTimeoutError(EnvcoreError, TimeoutError):
    """Another process did not answer in time."""


def suggest(name: object, known: Iterable[str], most_listed: int = 24) -> str:
    """Write a sentence that offers the nearest known name, or else lists the known names.

    Args:
        name: What the user wrote.
        known: The names that exist.
        most_listed: How many to list at most.
    """
    by_lower = {choice.lower(): choice for choice in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower, n=1)
    if nearest:
        return f"Did you mean {by_lower[nearest[0]]!r}?"
    choices = sorted(by_lower.values())
    if not choices:
        return "There are none to choose from."
    more = ", ..." if len(choices) > most_listed else ""
    return f"Choose from: {', '.join(choices[:most_listed])}{more}."


def summarize(error: BaseException) -> str:
    """Write any exception on one line, with its type.

    Args:
        error: Any exception.
    """
    return " ".join(f"{type(error).__name__}: {error}".split())
