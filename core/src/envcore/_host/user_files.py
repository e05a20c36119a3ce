"""Imports users' `.py` files, as modules whose names spell out their paths.

A spawned worker can then import such a file by its module's name, as a policy's process pool needs.
"""

import contextlib
import importlib
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from os import fsdecode, fsencode
from pathlib import Path
from types import CodeType, ModuleType

PARENT = "envcore.evaluation.user_files"  # users' pickles hold this name

_loaded_by_run: ContextVar[dict[str, ModuleType]] = ContextVar("loaded_by_run")
_siblings: dict[str, tuple[Path, int]] = {}  # that users' files imported: the file and its time
_namesakes: dict[Path, dict[str, ModuleType]] = {}  # by folder: siblings named like Python's own


def import_file(path: Path) -> ModuleType:
    """Import a file afresh, unless this run already has. The modules beside it are found first."""
    path = path.resolve(strict=True)
    name = f"{PARENT}.file_{fsencode(path).hex()}"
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
    """Return the user's file that a module came from, or `None` for any other module."""
    prefix, _, spelled = module_name.rpartition(".file_")
    return Path(fsdecode(bytes.fromhex(spelled))) if prefix == PARENT else None


def _names_in(folder: Path) -> set[str]:
    return {module.name for module in pkgutil.iter_modules([str(folder)])}


def _forget_stale_siblings(folder: Path) -> None:
    """Unload modules that would be mistaken for those now in this folder.

    Python would otherwise serve another policy's `model.py`, or this one's as it was before an
    edit.
    """
    _namesakes.pop(folder, None)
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
    """In this block, prefer the modules beside a file to all others, as for a script.

    Afterwards the standard library comes first again, since our own code needs it.
    """
    folder, here = file.parent, _names_in(file.parent) - {file.stem}
    clashing = (here & sys.stdlib_module_names) - {*sys.builtin_module_names, "__main__"}

    def take_clashing() -> dict[str, ModuleType]:
        names = [name for name in sys.modules if name.partition(".")[0] in clashing]
        return {name: sys.modules.pop(name) for name in names}

    standard, before = take_clashing(), set(sys.modules)
    sys.modules.update(_namesakes.get(folder, {}))
    was_first = sys.path[:1] == [str(folder)]
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        _namesakes[folder] = take_clashing()
        for name in set(sys.modules) - before:
            source = getattr(sys.modules[name], "__file__", None)
            if name.partition(".")[0] in here and source and Path(source).is_relative_to(folder):
                _siblings[name] = Path(source), Path(source).stat().st_mtime_ns
        sys.modules.update(standard)
        with contextlib.suppress(ValueError):
            sys.path.remove(str(folder))
        if not was_first:
            _put_after_standard_library(str(folder))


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
