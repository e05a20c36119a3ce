"""Turns what `compare` is given into the sides of a comparison, and labels them."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from envcore.errors import DataError, OptionError
from envcore.evaluation.checkpoints import short_names, steps_in
from envcore.evaluation.comparing.sweep_grid import POLICY, STEP
from envcore.evaluation.storing.listings import SWEEP, read_sweep
from envcore.toolkit.atomic import PathLike, user_path

Dirs: TypeAlias = Iterable[PathLike] | Mapping[str, PathLike | Sequence[PathLike]]

_WHICH_SWEEP = "sweep"  # the axis that several sweeps get


@dataclass(frozen=True)
class Side:
    """A folder, or a group of them, or a point of a sweep.

    Attributes:
        name: As it was given, or as its sweep names it.
        label: What sets it apart from the other sides, as briefly as will do.
        paths: Its folders.
        point: Its value of each axis, if it is of a sweep.
        step: That of its checkpoint, if its sweep is over those.
        swept: What its sweep varies of the env.
    """

    name: str
    label: str
    paths: list[Path]
    point: dict[str, str] = field(default_factory=dict)
    step: int | None = None
    swept: Collection[str] = ()


def sides_of(dirs: Dirs) -> list[Side]:
    """List the sides. A sweep, or a group of sweeps, gives one for each of its points."""
    given = _labelled_folders(list(_given(dirs)))
    sweeps = [side for side in given if any(has_file(path, SWEEP) for path in side.paths)]
    sides = [
        one
        for side in given
        for one in (_points_of(side, len(sweeps) > 1) if side in sweeps else [side])
    ]
    labels = [_label_of_point(side, sides) if side.point else side.label for side in sides]
    if len(set(labels)) < len(labels):
        labels = [side.name for side in sides]
    return [replace(side, label=label) for side, label in zip(sides, labels, strict=True)]


def has_file(folder: PathLike, name: str) -> bool:
    """Tell whether a folder holds a file. A path that cannot be one holds none."""
    return os.path.isfile(os.path.join(os.path.expanduser(folder), name))  # noqa: PTH111, PTH113, PTH118


def _is_folder(path: PathLike) -> bool:
    return os.path.isdir(os.path.expanduser(path))  # noqa: PTH111, PTH112 (which never raise)


def _given(dirs: Dirs) -> Iterator[Side]:
    """Yield a side for each item. One that the user has not named has no label yet."""
    if isinstance(dirs, Mapping):
        for name, given in dirs.items():
            yield _group(str(name), [given] if isinstance(given, str | os.PathLike) else given)
        return
    for item in [dirs] if isinstance(dirs, str | os.PathLike) else dirs:
        if not isinstance(item, str | os.PathLike):
            raise OptionError(f"compare takes folders, or NAME=DIR,DIR,..., not {item!r:.80}.")
        if isinstance(item, str) and "=" in item and not _is_folder(item):
            name, _, listed = item.partition("=")
            yield _group(name, _split_folders(listed))
        else:
            yield Side(os.fspath(item), "", [user_path(item)])


def _labelled_folders(sides: list[Side]) -> list[Side]:
    unnamed = [side.name for side in sides if not side.label]
    short = dict(zip(unnamed, short_names(unnamed), strict=True))
    return [side if side.label else replace(side, label=short[side.name]) for side in sides]


def _group(name: str, given: Sequence[PathLike]) -> Side:
    paths = [user_path(path) for path in given]
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise OptionError(f"The group {name!r} must list one or more folders, each once.")
    return Side(name, name, paths)


def _split_folders(listed: str) -> list[str]:
    """Split a list of folders at commas, but not at those in the name of a folder that exists."""
    pieces, folders = listed.split(","), []
    while pieces:
        lengths = range(len(pieces), 0, -1)
        count = next((n for n in lengths if _is_folder(",".join(pieces[:n]))), 1)
        folders.append(",".join(pieces[:count]))
        del pieces[:count]
    return [folder for folder in folders if folder]


def _points_of(sweeps: Side, is_one_of_several: bool) -> list[Side]:
    """List the points of a sweep. In a group of sweeps, each pools the runs of its values."""
    for path in sweeps.paths:
        if not has_file(path, SWEEP):
            raise OptionError(f"The group {sweeps.name!r} has sweeps, but {path} is none.")
    by_step = is_one_of_several or len(sweeps.paths) > 1  # their checkpoints' names may differ
    first, *others = (_by_point(path, by_step) for path in sweeps.paths)
    for path, other in zip(sweeps.paths[1:], others, strict=True):
        for point in first.keys() ^ other.keys():
            raise DataError(
                f"The sweeps of the group {sweeps.name!r} must have the same points, but only one "
                f"of {sweeps.paths[0]} and {path} has {point}."
            )
    sides = []
    for key, side in first.items():
        paths = [path for points in (first, *others) for path in points[key].paths]
        sides.append(replace(side, name=key if others else side.name, paths=paths))
        if is_one_of_several:
            sides[-1] = replace(sides[-1], point={**side.point, _WHICH_SWEEP: sweeps.label})
    return sides


def _by_point(folder: Path, by_step: bool) -> dict[str, Side]:
    axes, of_env, runs, values = read_sweep(folder)
    keys = [
        key if key not in axes[:index] else f"{key} {index + 1}" for index, key in enumerate(axes)
    ]
    points = {name: dict(zip(keys, values[name], strict=True)) for name in runs}
    policies = list(dict.fromkeys(point[POLICY] for point in points.values() if POLICY in point))
    steps = dict(zip(policies, steps_in(policies), strict=True))
    short = dict(zip(policies, short_names(policies), strict=True))
    by_step = by_step and any(step is not None for step in steps.values())
    sides = {}
    for name, point in points.items():
        step = None
        if policy := point.pop(POLICY, None):  # it goes first, along the bottom of a figure
            step = steps[policy]
            shown = str(step) if by_step and step is not None else short[policy]
            point = {STEP if by_step else POLICY: shown, **point}
        key = ",".join(f"{axis}={value}" for axis, value in point.items())
        sides[key] = Side(name, name, [runs[name]], point, step, of_env)
    return sides


def _label_of_point(side: Side, sides: Sequence[Side]) -> str:
    """Name a point by the axes that vary, each by the end of its key that no other shares."""
    varied = [k for k in side.point if any(one.point.get(k) != side.point[k] for one in sides)]
    ends = [key.rpartition(".")[2] for key in varied]
    if len(set(ends)) < len(ends):
        ends = varied
    parts = [
        side.point[key] if key in (POLICY, _WHICH_SWEEP) else f"{end}={side.point[key]}"
        for key, end in zip(varied, ends, strict=True)
    ]
    return ", ".join(parts) or side.name
