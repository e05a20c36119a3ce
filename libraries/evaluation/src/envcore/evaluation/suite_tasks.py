"""Lists a suite's tasks: one for each id, or for each value of an option."""

import collections
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from envcore.errors import OptionError
from envcore.evaluation.many_runs import folder_name
from envcore.evaluation.running.loading import short_name
from envcore.evaluation.selecting import MOST_TASKS
from envcore.evaluation.storing.listings import task_name
from envcore.toolkit.aliases import OptionMap, Unchecked
from envcore.toolkit.commands import nest_dotted
from envcore.toolkit.redaction import secrets_in

_TARGETS = {"option": "options", "reset": "reset_options"}
_USAGE = (
    'tasks (--tasks) takes one option.KEY or reset.KEY with its values, as {"reset.id": [1, 2]}'
)


class Task(NamedTuple):
    """One run of a suite. `short_name` is what `{name}` stands for in its policy."""

    env_id: str
    arguments: OptionMap
    folder: str
    short_name: str


def tasks_of_ids(ids: list[str], arguments_for: Callable[[str], OptionMap]) -> dict[str, Task]:
    """Make a task of each id, and name it by that."""
    folders = _folder_names(ids)
    return {one: Task(one, arguments_for(one), folders[one], short_name(one)) for one in ids}


def tasks_of_values(ids: list[str], arguments: OptionMap, tasks: Unchecked) -> dict[str, Task]:
    """Make a task of each value of one id's option, and name it by that value."""
    if len(ids) > 1:
        raise OptionError(f"tasks (--tasks) takes one id, not {len(ids)}. Run a suite for each.")
    (env_id,), (kind, key, values) = ids, _checked(tasks)
    target = _TARGETS[kind]
    shared = arguments.get(target) or {}
    if key in shared:
        raise OptionError(f"{key} names the tasks, and is set a second time. Give it once.")
    folders, found = _folder_names([f"{key}={name}" for name in values]), {}
    for name, value in values.items():
        own = {**shared, key: value}
        placed = {target: nest_dotted(env_id, own) if kind == "option" else own}
        found[name] = Task(env_id, {**arguments, **placed}, folders[f"{key}={name}"], name)
    return found


def _checked(tasks: Unchecked) -> tuple[str, str, dict[str, Unchecked]]:
    """Return the kind of option, its key, and its values by name."""
    if not (isinstance(tasks, Mapping) and len(tasks) == 1):
        raise OptionError(f"{_USAGE}.")
    ((option, given),) = tasks.items()
    kind, _, key = str(option).partition(".")
    is_listed = isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | set)
    if not (kind in _TARGETS and key and is_listed):
        raise OptionError(f"{_USAGE}, not {option!r} with a {type(given).__name__}.")
    listed = [one.item() if isinstance(one, np.generic) else one for one in given]
    if not 1 <= len(listed) <= MOST_TASKS:
        raise OptionError(f"A suite has from 1 to {MOST_TASKS:,} tasks, not {len(listed):,}.")
    if any(secrets_in({key.rpartition(".")[2]: listed})):
        raise OptionError(f"{key} may hold a secret, and so cannot name tasks. Run each by itself.")
    values = {task_name(value): value for value in listed}
    if len(values) < len(listed):
        raise OptionError(f"Two values of {key} have the same name. Give each once.")
    return kind, key, values


def _folder_names(names: list[str]) -> dict[str, str]:
    """Name each task's folder. Some systems do not tell capitals from small letters."""
    plain = {one: re.sub("[/:]", "_", one) for one in names}
    counts = collections.Counter(name.lower() for name in plain.values())
    return {
        one: folder_name(name if counts[name.lower()] == 1 else f"{one} ")
        for one, name in plain.items()
    }
