"""Where a worker looks for the user's modules, and which of those that it has loaded are such."""

from __future__ import annotations

import re
import sys
import sysconfig
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Iterable


class _InstalledFirst:
    """Lets a package that is installed in place win over its namesake in a user's folder.

    Such a package may be found by a finder of its own, which Python asks only after the path.
    """

    def __init__(self, usual_path: list[str]) -> None:
        self._usual_path = usual_path

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """Ask the later finders about a top-level module that the usual path lacks."""
        later = sys.meta_path[sys.meta_path.index(PathFinder) + 1 :] if path is None else []
        for finder in (one for one in later if hasattr(one, "find_spec")):
            spec = finder.find_spec(name, None)
            if spec and not PathFinder.find_spec(name, self._usual_path):
                return spec
        return None


def search_last(folders: Iterable[str]) -> None:
    """Find modules in some folders too, but never in place of an installed one."""
    if not any(type(one).__name__ == _InstalledFirst.__name__ for one in sys.meta_path):
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _InstalledFirst(list(sys.path)))
    sys.path += [folder for folder in folders if folder and folder not in sys.path]


def search_current_folder() -> None:
    """Find modules in the current folder too."""
    search_last([str(Path.cwd())])


def own_files() -> list[str]:
    """List the loaded source files that have no version, since they are edited in place."""
    paths = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    installed = tuple(f"{one}/" for one in paths)
    files = (
        getattr(module, "__dict__", {}).get("__file__")
        for name, module in list(sys.modules.items())
        if not name.startswith(("_envcore", "__main__", "__mp_main__", "sitecustomize"))
    )
    found = (one for one in files if isinstance(one, str) and not one.startswith(installed))
    own = (one for one in found if not re.search("/(site|dist)-packages/", one))
    return sorted({one for one in own if Path(one).is_absolute() and Path(one).is_file()})
