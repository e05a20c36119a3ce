"""Finds the function or class that a user names, and says where their code failed."""

import importlib
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from envcore.errors import EnvcoreError, OptionError, suggest, summarize
from envcore.evaluation.user_files import import_file
from envcore.toolkit.atomic import user_path

__all__ = ["explain", "load_definition"]


def load_definition(
    name: str, kind: str, refusal: type[EnvcoreError] = OptionError
) -> Callable[..., Any]:
    """Import a function or class. A file is read afresh, but only once in a run.

    Args:
        name: `module:Name` or `file.py:Name`.
        kind: What it is, for the message.
        refusal: The error to raise if it cannot be imported.
    """
    place, _, attribute = name.rpartition(":")
    try:
        if place.endswith(".py"):
            module = import_file(user_path(place))
        else:
            module = _import_module(place)
    except (Exception, SystemExit) as error:
        raise refusal(f"Cannot import the {kind} {name}: {explain(error)}") from error
    found: Callable[..., Any] | None = getattr(module, attribute, None)
    if not callable(found):
        public = [known for known in getattr(module, "__all__", vars(module)) if known[0] != "_"]
        raise refusal(f"{place} has no function {attribute!r}. {suggest(attribute, public)}")
    return found


def _import_module(name: str) -> ModuleType:
    if str(Path.cwd()) not in sys.path:  # as `python -m` has it, and an installed command has not
        sys.path.append(str(Path.cwd()))
    return importlib.import_module(name)


def explain(error: BaseException) -> str:
    """Describe an error on one line. One that is not ours gets its type, file and line.

    Args:
        error: One that has been raised.
    """
    if isinstance(error, EnvcoreError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{summarize(error)} ({Path(frame.filename).name}, line {frame.lineno})"
