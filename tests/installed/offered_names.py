"""Prints, as JSON, the parameters of what the envcore on Python's path offers.

Its arguments are names such as `envcore.evaluate`. A module stands for all that its `__all__`
lists, and a class also for its public attributes and methods.
"""

import inspect
import json
import pkgutil
import sys


def parameters(value):
    """The name, kind and default of each, or `None` for what is not our function or class."""
    is_definition = inspect.isroutine(value) or inspect.isclass(value)
    if not (is_definition and is_ours(value)) or is_error(value):
        return None
    return [
        [one.name, one.kind.name, None if one.default is one.empty else default_text(one.default)]
        for one in inspect.signature(value).parameters.values()
    ]


def default_text(default):
    return "a function" if callable(default) else repr(default)


def is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("envcore")


def is_error(value):
    return inspect.isclass(value) and issubclass(value, Exception)


def offered(name):
    try:
        value = pkgutil.resolve_name(name)
    except AttributeError:  # it is gone, or it names a group of entry points
        return
    yield name, parameters(value)
    if inspect.ismodule(value):
        for listed in getattr(value, "__all__", ()):
            if not inspect.ismodule(getattr(value, listed)):
                yield from offered(f"{name}.{listed}")
    elif inspect.isclass(value):
        for member in {one for base in filter(is_ours, value.__mro__) for one in vars(base)}:
            if not member.startswith("_"):
                yield f"{name}.{member}", parameters(getattr(value, member, None))


if __name__ == "__main__":
    print(json.dumps({key: value for name in sys.argv[1:] for key, value in offered(name)}))
