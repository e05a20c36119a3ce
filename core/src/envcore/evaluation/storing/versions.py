"""Finds the versions of the packages that a run's env, wrappers and policy use."""

import ast
import contextlib
import functools
import inspect
import platform
import re
import sys
from collections.abc import Collection, Iterator

import gymnasium
from importlib_metadata import PackageNotFoundError, packages_distributions, version

from envcore._host.discovery import Plugin
from envcore._host.registry import REGISTRY
from envcore.api import find_spec, paired_wrappers
from envcore.evaluation.running.loading import OpenedPolicy
from envcore.evaluation.running.settings import Settings

_ALWAYS = ("envcore", "gymnasium", "numpy")


def versions_used(settings: Settings, policy: OpenedPolicy, on_ray: bool) -> dict[str, str]:
    """List Python's version, and that of each distribution that the run's results depend on."""
    names = [*_ALWAYS, *_of_env(settings), *_of_policy(policy), *(["ray"] if on_ray else [])]
    for wrapper, _ in paired_wrappers(settings.wrappers):
        if isinstance(wrapper, str) and wrapper in REGISTRY.names("wrapper"):
            names += _of_plugin(REGISTRY.owner("wrapper", wrapper))
    found = {name: _version(name) for name in names}
    return {"python": platform.python_version()} | {k: v for k, v in found.items() if v}


def _version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except (PackageNotFoundError, ValueError):
        return None


def _of_plugin(plugin: Plugin, mentioned: Collection[str] = ()) -> list[str]:
    """Name a plugin and what it requires. An optional requirement counts if it is `mentioned`."""
    if (dist := plugin.entry_point.dist) is None:
        return []
    names = [dist.name]
    for requirement in dist.requires or ():
        name = re.split(r"[^\w.-]", requirement, maxsplit=1)[0]
        if "extra ==" not in requirement or name in mentioned:
            names.append(name)
    return names


def _of_env(settings: Settings) -> list[str]:
    try:
        spec = find_spec(settings.env_id)
    except (ImportError, gymnasium.error.Error):
        return []
    if spec.id not in REGISTRY.names("env"):
        creator = spec.entry_point or spec.vector_entry_point
        module = creator if isinstance(creator, str) else getattr(creator, "__module__", "")
        top, *inner = module.partition(":")[0].split(".")
        return [*_distributions_of(top), *(["mujoco"] if "mujoco" in inner else [])]
    values = [value for value in settings.options.values() if isinstance(value, str)]
    names = _of_plugin(REGISTRY.owner("env", spec.id), values)
    for base in (plugin for plugin in REGISTRY.working() if plugin.entry_point.dist):
        if base.entry_point.dist.name in names[1:]:  # type: ignore[union-attr]
            names += _of_plugin(base)  # as a task that is published for Playground
    return names


def _of_policy(policy: OpenedPolicy) -> list[str]:
    factory, plugin = policy
    if plugin is not None:
        return [*_of_plugin(plugin)[:1], *getattr(factory, "packages", ())]
    module = inspect.getmodule(getattr(factory, "func", factory))
    if module is None or module.__name__.startswith("envcore.evaluation.running."):
        return []
    packages = {module.__name__.partition(".")[0], *_imported_by(module)}
    return [name for package in sorted(packages) for name in _distributions_of(package)]


def _imported_by(module: object) -> Iterator[str]:
    """Name the packages in a module's import statements, also those inside its functions."""
    with contextlib.suppress(OSError, TypeError, SyntaxError):  # it has no source
        for node in ast.walk(ast.parse(inspect.getsource(module))):  # type: ignore[arg-type]
            if isinstance(node, ast.Import):
                yield from (one.name.partition(".")[0] for one in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]


def _distributions_of(package: str) -> list[str]:
    if package in sys.stdlib_module_names or package in ("", "__main__"):
        return []
    name = package.replace("_", "-")
    return [name] if _version(name) else list(_by_package().get(package, ()))


_by_package = functools.cache(packages_distributions)  # it reads every distribution's files
