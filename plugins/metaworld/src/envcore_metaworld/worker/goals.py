"""The 50 goals of each task in the benchmark MT50."""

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
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.sawyer_xyz_env import SawyerXYZEnv


@functools.cache
def benchmark_goals(seed: int, folder: Path) -> dict[str, Any]:
    """Return, for each task's name, the vectors that place its object and its goal."""
    file = folder / f"seed-{seed}.npz"
    unreadable = (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile)
    with contextlib.suppress(*unreadable), np.load(file) as stored:
        return {name: stored[name] for name in ALL_V3_ENVIRONMENTS}
    goals = _drawn(seed)
    with contextlib.suppress(OSError):  # with no cache they are only drawn again
        folder.mkdir(parents=True, exist_ok=True)
        np.savez(draft := folder / f".{os.getpid()}.npz", **goals)
        draft.replace(file)
    return goals


def _drawn(seed: int) -> dict[str, Any]:
    """Let upstream draw them. It resets each task 50 times, and no draw depends on the physics."""
    goals: dict[str, list[Any]] = {name: [] for name in ALL_V3_ENVIRONMENTS}

    def note(name: str, data: dict[str, Any]) -> None:
        goals[name].append(data["rand_vec"])

    def only_place(task: Any, *_: object) -> None:
        mujoco.mj_kinematics(task.model, task.data)

    with (
        mock.patch.object(SawyerXYZEnv, "do_simulation", only_place),
        mock.patch.object(metaworld, "_encode_task", note),  # which would pickle them
    ):
        metaworld.MT50(seed)
    return {name: np.array(vectors) for name, vectors in goals.items()}
