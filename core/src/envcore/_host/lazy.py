"""Names that a package imports on first use."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Mapping
from typing import Any


def lazy_exports(package: str, modules: Mapping[str, str]) -> Callable[[str], Any]:
    """Make a package's `__getattr__`, which imports each name on first use. `dir()` lists them.

    Args:
        package: The package's `__name__`.
        modules: For each name, its module, relative to the package.
    """

    def load(name: str) -> Any:
        if name in modules:
            return getattr(importlib.import_module(f"{package}.{modules[name]}"), name)
        is_public = name.isidentifier() and not name.startswith("_")
        if is_public and importlib.util.find_spec(f"{package}.{name}"):
            return importlib.import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    own = vars(sys.modules[package])
    own.setdefault("__dir__", lambda: sorted({*own, *modules}))
    return load
