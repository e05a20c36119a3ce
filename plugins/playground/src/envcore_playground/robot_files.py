"""Points Playground at the robots' files while it constructs a task, so that it downloads none."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mujoco_playground._src import mjx_env

from envcore.toolkit.patching import patched, patched_for_this_thread
from envcore_playground.menagerie import installed_copies
from envcore_playground.stand_ins import add_missing_meshes
from envcore_playground.tasks import ROBOTS_WITH_MESHES_ONLY_SEEN

_UpstreamPath = type(mjx_env.ROOT_PATH)


class _InstalledMenagerie:
    """Stands for Menagerie's folder, whose robots are installed in two places."""

    def __truediv__(self, inner: str | os.PathLike[str]) -> Any:
        robot = Path(inner).parts[0]
        for folder in installed_copies():
            if (folder / robot).exists():
                return _UpstreamPath(folder) / inner
        raise ValueError(
            f"{robot} is not among the installed robots. To get all of MuJoCo Menagerie (over 500 "
            "MB), run: envcore-playground fetch-assets"
        )

    def __fspath__(self) -> str:
        return str(installed_copies()[0])

    __str__ = as_posix = __fspath__

    def exists(self) -> bool:
        return True


@contextlib.contextmanager
def robot_files(copy: Path | None, may_stand_in: bool) -> Iterator[set[str]]:
    """Use a copy of Menagerie, or else the installed files. Yield the robots that get stand-ins."""
    menagerie: Any = _InstalledMenagerie() if copy is None else _UpstreamPath(copy)
    update_assets, stood_in = mjx_env.update_assets, set[str]()
    roots = ([copy] if copy else installed_copies()) if may_stand_in else []

    def read_or_stand_in(found: dict[str, bytes], path: Any, *more: Any, **keywords: Any) -> None:
        inside = [Path(path).relative_to(one) for one in roots if Path(path).is_relative_to(one)]
        if robots := {one.parts[0] for one in inside if one.parts} & {
            *ROBOTS_WITH_MESHES_ONLY_SEEN
        }:
            stood_in.update(robots)
        else:
            update_assets(found, path, *more, **keywords)
        if stood_in:
            add_missing_meshes(found)

    with (
        patched(mjx_env, "MENAGERIE_PATH", menagerie),
        patched_for_this_thread(mjx_env, "update_assets", read_or_stand_in),
    ):
        yield stood_in
