"""Imports users' `.py` files, as modules whose names spell out their paths.

A spawned worker can then import such a file by its module's name, as a policy's process pool needs.
Users' pickles hold those names, which begin with this module's.
"""

import contextlib
import importlib
import pkgutil
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from os import fsdecode, fsencode
from pathlib import Path
from types import CodeType, ModuleType

from envcore.errors import PolicyError
from envcore.evaluation.own_code import imports_in

__path__: list[str] = []  # which lets Python import submodules of a plain module

_loaded_by_run: ContextVar[dict[str, ModuleType]] = ContextVar("loaded_by_run")
_siblings: dict[str, tuple[Path, int]] = {}  # that users' files imported: the file and its time


def import_file(path: Path) -> ModuleType:
    """Import a file afresh, unless this run already has. It can import the modules beside it."""
    path = path.resolve(strict=True)
    name = _module_name(path)
    loaded = _loaded_by_run.get({})
    if name not in loaded:
        sys.modules.pop(name, None)
        _forget_stale_siblings(path.parent)
        importlib.invalidate_caches()
        loaded[name] = importlib.import_module(name)
    return loaded[name]


@contextlib.contextmanager
def each_file_once() -> Iterator[None]:
    """Import each file at most once in this block, since a policy and wrappers may share one."""
    token = _loaded_by_run.set({})
    try:
        yield
    finally:
        _loaded_by_run.reset(token)


def file_of(module_name: str) -> Path | None:
    """Return the user's file that a module came from, or `None` for any other module.

    Args:
        module_name: Any module's `__name__`.
    """
    match = re.fullmatch(rf"{__name__}\.file_([0-9a-f]+)", module_name)
    return Path(fsdecode(bytes.fromhex(match[1]))) if match else None


def _module_name(path: Path) -> str:
    return f"{__name__}.file_{fsencode(path).hex()}"


def _names_in(folder: Path) -> set[str]:
    return {module.name for module in pkgutil.iter_modules([str(folder)])}


def _forget_stale_siblings(folder: Path) -> None:
    """Unload modules that would be mistaken for those now in this folder.

    Python would otherwise serve another policy's `model.py`, or this one's as it was before an
    edit.
    """
    here = _names_in(folder)
    stale = {
        name.partition(".")[0]
        for name, (file, written) in _siblings.items()
        if not file.is_relative_to(folder)
        or not file.exists()
        or file.stat().st_mtime_ns != written
    } & here
    for name in [name for name in _siblings if stale and name.partition(".")[0] in here]:
        del _siblings[name]
        sys.modules.pop(name, None)


@contextlib.contextmanager
def siblings_first(file: Path) -> Iterator[None]:
    """In this block, let the code beside a file import its neighbours, as a script can.

    The folder stays on the path, behind the standard library.

    Args:
        file: A user's.

    Raises:
        PolicyError: The code imports a neighbour that is named like a module of that library.
    """
    folder, here = file.parent, _names_in(file.parent) - {file.stem}
    _refuse_namesakes(file, here)
    _put_after_standard_library(str(folder))
    before = set(sys.modules)
    try:
        yield
    finally:
        for name in set(sys.modules) - before:
            source = getattr(sys.modules[name], "__file__", None)
            if name.partition(".")[0] in here and source and Path(source).is_relative_to(folder):
                _siblings[name] = Path(source), Path(source).stat().st_mtime_ns


def _refuse_namesakes(file: Path, neighbours: set[str]) -> None:
    """Refuse to give a file the standard library's module, where as a script it gets its own."""
    namesakes = (neighbours & sys.stdlib_module_names) - {*sys.builtin_module_names, "__main__"}
    waiting, seen = [file] if namesakes else [], set[str]()
    while waiting:
        source = waiting.pop()
        names = {
            name.partition(".")[0] for dots, name in imports_in(source.read_bytes()) if not dots
        }
        for name in sorted(names & namesakes):
            raise PolicyError(
                f"{source} imports {name}, which is both in {file.parent} and in Python's standard "
                f"library. Rename yours, as to my_{name}."
            )
        for name in (names & neighbours) - seen:
            own = [file.parent / f"{name}.py", *(file.parent / name).rglob("*.py")]
            waiting += filter(Path.is_file, own)
        seen |= names


def _put_after_standard_library(folder: str) -> None:
    rest = [entry for entry in sys.path if entry != folder]
    library = sysconfig.get_path("stdlib")
    is_standard = [one.startswith(library) and "site-packages" not in one for one in rest]
    place = max((index + 1 for index, found in enumerate(is_standard) if found), default=0)
    sys.path[:] = [*rest[:place], folder, *rest[place:]]


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Compile the source, since cached bytecode would miss an edit made within the second."""
        return self.source_to_code(self.get_data(self.path), self.path)

    def exec_module(self, module: ModuleType) -> None:
        with siblings_first(Path(self.path)):
            super().exec_module(module)


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if (file := file_of(name)) is None:
            return None
        return spec_from_file_location(name, file, loader=_Loader(name, str(file)))


sys.meta_path.append(_Finder())
