"""LIBERO's tasks, listed here so that discovery needs no simulator.

tasks.txt has a line for each: its suite and the name of its files, in upstream's default order.
"""

import collections
import re
from pathlib import Path
from typing import NamedTuple

_STEPS = {"spatial": 220, "object": 280, "goal": 300, "10": 520, "90": 400}
_LEROBOT_STEPS = {**_STEPS, "spatial": 280}


class Task(NamedTuple):
    """A task: its suite, such as `"spatial"`, and the name of its files."""

    suite: str
    name: str

    @property
    def sentence(self) -> str:
        """What a policy is told. The scripts make it from the name, and ignore the BDDL file's."""
        return re.sub(r"^[A-Z_]+SCENE\d+_", "", self.name).replace("_", " ")

    def steps(self, protocol: str = "openpi") -> int:
        """Return its time limit under a protocol."""
        return (_LEROBOT_STEPS if protocol == "lerobot" else _STEPS)[self.suite]


def _listed() -> dict[str, Task]:
    tasks, counts = {}, collections.Counter[str]()
    for line in Path(__file__).with_name("tasks.txt").read_text(encoding="utf-8").splitlines():
        task = Task(*line.split())
        tasks[f"libero/{task.suite}_{counts[task.suite]}-v0"] = task
        counts[task.suite] += 1
    return tasks


TASKS = _listed()
