"""Stores an episode's steps in a run's folder, and reads them again: `envcore.load_trajectory`."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from envcore.errors import DataError, suggest
from envcore.evaluation.running.recording import Recording
from envcore.evaluation.storing.listings import SUITE, read_suite, task_name
from envcore.options import require_int
from envcore.toolkit.aliases import NumpyArray
from envcore.toolkit.archive import load_archive, save_archive
from envcore.toolkit.atomic import PathLike, remove_drafts, reporting_write_errors, user_path
from envcore.toolkit.trees import Tree

FORMAT_VERSION = 1
_KIND, _FOLDER = "a trajectory", "trajectories"
_CURVES_KIND, _CURVES_FOLDER = "a film's scores", ".curves"
_TAKEN = ("format", "format_version", "header", "file", "allow_pickle")  # by the archive


def load_trajectory(folder: PathLike, seed: int, task: object = None) -> dict[str, Any]:
    """Read one episode of a run that was made with `trajectories=True`.

    Args:
        folder: The run's, or a suite's.
        seed: The episode's.
        task: In a suite, the id or the value that names the task.

    Returns:
        Arrays with a row per step: `actions` as the env was given them, `rewards`, and each
            recorded key. `observations`, and a MuJoCo robot's `qpos` and `qvel`, have one row
            more, since they begin at the reset. Those of a Dict or Tuple space are a dict or a
            tuple of arrays.

    Raises:
        DataError: The folder has none for the seed, or the file is damaged or too new.
    """
    file = _run_of(user_path(folder), task) / _FOLDER / _name(require_int("seed", seed, minimum=0))
    if not file.is_file():
        raise DataError(
            f"{folder} has no trajectory for seed {seed}. Give the folder of one run that scored "
            "this seed with --trajectories (trajectories=True). If the file was lost, run that "
            "command again."
        )
    try:
        return _load(file, _KIND)
    except DataError as error:
        raise DataError(f"{error} To make it again, run the same command again.") from error


def _run_of(folder: Path, task: object) -> Path:
    if not (folder / SUITE).is_file():
        if task is not None:
            raise DataError(f"{folder} is not a suite's folder. Give one, or leave out task.")
        return folder
    runs = read_suite(folder).tasks
    if task is None or (name := task_name(task)) not in runs:
        raise DataError(
            f"{folder} is a suite's: name one of its tasks as task. {suggest(task, runs)}"
        )
    return runs[name]


def has_trajectory(folder: Path, seed: int) -> bool:
    """Tell whether a run's folder holds an episode's trajectory, whole."""
    try:
        load_trajectory(folder, seed)
    except DataError:
        return False
    return True


def save_trajectory(folder: Path, seed: int, recording: Recording) -> None:
    """Write an episode's trajectory into a run's folder."""
    parts = _without_gaps(recording.motion)
    scores = dict(recording.scores)
    parts["rewards"] = scores.pop("reward")
    parts.setdefault("observations", np.empty((len(parts["rewards"]) + 1, 0)))  # only pictures
    parts |= {f"info_{key}" if key in parts else key: values for key, values in scores.items()}
    _save(folder / _FOLDER / _name(seed), _KIND, parts)


def tidy_trajectories(folder: Path, has_rows: bool) -> None:
    """Delete the drafts of a killed run, and if it left no row, its trajectories too."""
    remove_drafts(folder / _FOLDER)
    with reporting_write_errors(folder):
        for file in () if has_rows else (folder / _FOLDER).glob(_name("*")):
            file.unlink()


def save_curves(folder: Path, film: str, recording: Recording) -> None:
    """Keep the scores at each step of a film, for the report. `film` is the name of its file."""
    _save(folder / _CURVES_FOLDER / f"{film}.npz", _CURVES_KIND, recording.scores)


def load_curves(folder: Path, film: str) -> dict[str, NumpyArray]:
    """Read a film's scores. One from an earlier release has none."""
    with contextlib.suppress(DataError):
        return _load(folder / _CURVES_FOLDER / f"{film}.npz", _CURVES_KIND)
    return {}


def _name(seed: object) -> str:
    return f"seed-{seed}.npz"


def _without_gaps(tree: Tree) -> Tree:
    """Drop the pictures that were not kept, and whatever held nothing else."""
    if isinstance(tree, dict):
        kept = {key: one for key in tree if (one := _without_gaps(tree[key])) is not None}
        return kept or None
    if isinstance(tree, tuple):
        return tuple(one for one in map(_without_gaps, tree) if one is not None) or None
    return tree


def _save(file: Path, kind: str, parts: dict[str, Tree]) -> None:
    """Store each array under its path. The header's `layout` has those names in their places."""
    arrays: dict[str, NumpyArray] = {}

    def named(tree: Tree, path: str) -> Tree:
        if isinstance(tree, dict):
            return {key: named(one, f"{path}/{key}") for key, one in tree.items()}
        if isinstance(tree, tuple):
            return [named(one, f"{path}/{index}") for index, one in enumerate(tree)]
        name = path.removeprefix("/")
        while name in arrays or name in _TAKEN:
            name += "_"
        arrays[name] = tree
        return name

    header = {"layout": named(parts, "")}
    with reporting_write_errors(file):
        file.parent.mkdir(exist_ok=True)
    save_archive(file, kind, FORMAT_VERSION, header, arrays, compressed=True)


def _load(file: Path, kind: str) -> dict[str, Any]:
    header, arrays = load_archive(file, kind, FORMAT_VERSION)

    def filled(layout: Tree) -> Tree:
        if isinstance(layout, dict):
            return {key: filled(one) for key, one in layout.items()}
        return tuple(map(filled, layout)) if isinstance(layout, list) else arrays[layout]

    try:
        return dict(filled(header["layout"]))
    except (LookupError, TypeError, ValueError) as error:
        raise DataError(f"{file} is damaged (it lacks {error}).") from error
