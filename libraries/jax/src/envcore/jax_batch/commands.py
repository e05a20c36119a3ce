"""Checks the commands that users give a task's joystick."""

import numpy as np
from numpy.typing import NDArray

from envcore.errors import OptionError
from envcore.jax_batch.task import JaxTask
from envcore.options import require_array
from envcore.toolkit.aliases import Unchecked
from envcore.toolkit.trees import to_numpy

_LARGEST = 1000.0


def checked_commands(task: JaxTask, given: Unchecked, num_envs: int) -> NDArray[np.float32]:
    """Make a row per env from one command, or from one each. `None` becomes a row of NaN."""
    size = task.joystick.size if task.joystick else 0
    rows = np.full((num_envs, size), np.nan, np.float32)
    if given is None:
        return rows
    if not size:
        raise OptionError(f"{task.name} has no joystick that can be held: leave out command.")
    if isinstance(given, list | tuple) and len(given) == num_envs:
        is_held = np.array([one is not None for one in given])
        if not is_held.all():
            for env in np.flatnonzero(is_held):
                rows[env] = require_array("command", given[env], [(size,)], _LARGEST)
            return rows
    plain = to_numpy(given) if hasattr(given, "dtype") else given
    rows[:] = require_array("command", plain, [(size,), (num_envs, size)], _LARGEST)
    return rows
