"""Puts off one import of upstream's, which would load torch for users who never ask for it."""

import contextlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from types import ModuleType

from envcore.toolkit.lazy import collector_paused

_TORCH_WRAPPER = "mujoco_playground._src.wrapper_torch"


class _LazyTorchWrapper(importlib.abc.MetaPathFinder):
    """Finds upstream's torch wrapper as a module that runs when it is first used."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname != _TORCH_WRAPPER:
            return None
        spec = importlib.machinery.PathFinder.find_spec(fullname, path)
        if spec and spec.loader:
            spec.loader = importlib.util.LazyLoader(spec.loader)
        return spec


@contextlib.contextmanager
def quick_import() -> Iterator[None]:
    """Import Playground in this block, and it loads torch only once its torch wrapper is used."""
    sys.meta_path.insert(0, finder := _LazyTorchWrapper())
    try:
        with collector_paused():
            yield
    finally:
        sys.meta_path.remove(finder)
