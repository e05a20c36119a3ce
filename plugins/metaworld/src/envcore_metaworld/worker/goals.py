"""The 50 goals of each task in the benchmarks MT1, MT10 and MT50."""

import contextlib
import functools
import os
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

import metaworld
import mujoco
import numpy as np
from metaworld.sawyer_xyz_env import SawyerXYZEnv


@functools.cache
def benchmark_goals(benchmark: str, task: str, seed: int, folder: Path) -> Any:
    """Return the vectors that place a task's object and its goal, with a row for each goal."""
    file = folder / f"{f'MT1-{task}' if benchmark == 'MT1' else benchmark}-seed-{seed}.npz"
    unreadable = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
    with contextlib.suppress(*unreadable), np.load(file) as stored:
        return stored[task]
    goals = _drawn(benchmark, task, seed)
    with contextlib.suppress(OSError):  # with no cache they are only drawn again
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(draft := folder / f".{os.getpid()}.npz", **goals)
        draft.replace(file)
    return goals[task]


def _drawn(benchmark: str, task: str, seed: int) -> dict[str, Any]:
    """Let upstream draw them. It resets each task 50 times, and no draw depends on the physics."""
    goals: dict[str, list[Any]] = {}

    def note(name: str, data: dict[str, Any]) -> None:
        goals.setdefault(name, []).append(data["rand_vec"])

    def only_place(env: Any, *_: object) -> None:
        mujoco.mj_kinematics(env.model, env.data)

    with (
        mock.patch.object(SawyerXYZEnv, "do_simulation", only_place),
        mock.patch.object(metaworld, "_encode_task", note),  # which would pickle them
    ):
        getattr(metaworld, benchmark)(*[task] if benchmark == "MT1" else [], seed=seed)
    return {name: np.array(vectors) for name, vectors in goals.items()}
