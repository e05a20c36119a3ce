"""Waits for an import that is under way.

A plugin that is imported before the core imports the core, which then meets the plugin half
built. Its ids must still be in Gymnasium's registry once the user's import statement is done,
and Python has no public signal for that moment. CPython clears `_initializing` on a module's spec
when its code has run, so we watch that attribute.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec


def is_running(module_name: str) -> bool:
    """Return whether a module is being imported right now."""
    spec = getattr(sys.modules.get(module_name), "__spec__", None)
    return bool(getattr(spec, "_initializing", False))


def running_relative(module_name: str) -> str | None:
    """Find the outermost module of the same top-level package that is being imported."""
    package = module_name.partition(".")[0]
    relatives = (name for name in list(sys.modules) if name.partition(".")[0] == package)
    return next(filter(is_running, relatives), None)


def when_imported(module_name: str, callback: Callable[[], None]) -> None:
    """Call back as soon as the running import of a module has succeeded."""
    spec = sys.modules[module_name].__spec__
    assert spec is not None
    plain_class = type(spec)

    def set_and_notice(self: ModuleSpec, name: str, value: object) -> None:
        finished = name == "_initializing" and not value
        if finished:
            self.__class__ = plain_class
        plain_class.__setattr__(self, name, value)
        if finished and spec.name in sys.modules:
            callback()

    spec.__class__ = type(plain_class.__name__, (plain_class,), {"__setattr__": set_and_notice})
