"""Keeps the import paths of modules that have moved, from one table per distribution."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType


def keep_old_paths(package: str, moved: Mapping[str, str | Sequence[str]]) -> None:
    """Make old module paths of a package importable. Nothing loads until one is imported.

    Args:
        package: The package's `__name__`. The paths in `moved` are relative to it.
        moved: For each old path, the new one; or, if the module was split, the new ones.
    """
    for old, new in moved.items():
        homes = [new] if isinstance(new, str) else new
        _FINDER.homes[f"{package}.{old}"] = [f"{package}.{home}" for home in homes]
    if _FINDER not in sys.meta_path:
        sys.meta_path.append(_FINDER)


class _Finder:
    """Imports a module from its new place. Python asks it last, and so only for missing modules."""

    def __init__(self) -> None:
        self.homes: dict[str, list[str]] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.homes:
            return None
        # An old package gets no folder, or Python would load its modules a second time.
        is_package = any(other.startswith(f"{name}.") for other in self.homes)
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        homes = [importlib.import_module(home) for home in self.homes[module.__name__]]
        if len(homes) == 1 and not hasattr(module, "__path__"):
            sys.modules[module.__name__] = homes[0]
        else:
            for home in reversed(homes):
                vars(module).update({k: v for k, v in vars(home).items() if k[:2] != "__"})
            vars(module)["_homes"] = homes
            module.__class__ = _Forwarder


class _Forwarder(ModuleType):
    """Stands in for a module that was split: it has the parts' names, and passes on assignments."""

    _homes: list[ModuleType]

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        for home in self._homes:
            if name in vars(home) and not name.startswith("__"):
                setattr(home, name, value)


_FINDER = _Finder()
