"""Finds the versions of the packages that a run's env, wrappers and policy use."""

import contextlib
import functools
import importlib
import inspect
import platform
import re
import sys
from collections.abc import Collection, Iterator

import gymnasium
from importlib_metadata import PackageNotFoundError, packages_distributions, requires, version

from envcore.evaluation.own_code import imports_in
from envcore.evaluation.running.loading import OpenedPolicy
from envcore.evaluation.running.settings import Settings
from envcore.toolkit.hosting import (
    EXTRAS,
    REGISTRY,
    Plugin,
    find_spec,
    paired_wrappers,
    plugin_info,
)

_LIBRARIES = ("evaluation", "jax", "mujoco", "lerobot")
OUR_PACKAGES = ("envcore", *(f"envcore_{one}" for one in (*EXTRAS, *_LIBRARIES)))
_ALWAYS = ("envcore", "gymnasium", "numpy")
# No simulator lives in these, but for Gymnasium's, which get a new id when their dynamics change.
_GENERAL = {
    *("gymnasium", "numpy", "scipy", "numba", "jax", "jaxlib", "flax", "torch", "pillow"),
    *(
        "av",
        "imageio",
        "matplotlib",
        "opencv_python",
        "opencv_python_headless",
        "pyzmq",
        "jsonpickle",
    ),
    *(
        "jinja2",
        "pip",
        "uv",
        "packaging",
        "pytest",
        "hypothesis",
        "tqdm",
        "typing_extensions",
        *OUR_PACKAGES,
    ),
}
# An env may reach these only through another package, as dm_control's do.
_ENGINES = {"mujoco", "mujoco_mjx", "dm_control", "pybullet", "pymunk", "sapien", "ale_py", "brax"}


def versions_used(settings: Settings, policy: OpenedPolicy, on_ray: bool) -> dict[str, str]:
    """List Python's version, and that of each distribution that the run's results depend on."""
    names = [*_ALWAYS, *_of_env(settings), *_of_policy(policy), *(["ray"] if on_ray else [])]
    for wrapper, _ in paired_wrappers(settings.wrappers):
        if isinstance(wrapper, str) and wrapper in REGISTRY.names("wrapper"):
            names += _of_plugin(REGISTRY.owner("wrapper", wrapper))
    found = {name: _version(name) for name in names}
    return {"python": platform.python_version()} | {k: v for k, v in found.items() if v}


def simulators_used(settings: Settings) -> list[str]:
    """Name the distributions that hold the env or its engine, apart from our own."""
    return [name for name in dict.fromkeys(_of_env(settings)) if spelling(name) not in _GENERAL]


def spelling(distribution: str) -> str:
    """Write a distribution's name in one of the ways that pip takes to be the same."""
    return re.sub(r"[-_.]+", "_", distribution).lower()


def env_modules(settings: Settings) -> list[str]:
    """Name the modules that are known to define the env."""
    try:
        spec = find_spec(settings.env_id)
    except (ImportError, gymnasium.error.Error):
        return []
    if plugin_info(spec.id):
        home = REGISTRY.owner("env", spec.id).entry_point.module
    elif isinstance(creator := spec.entry_point or spec.vector_entry_point, str):
        home = creator.partition(":")[0]
    else:
        home = getattr(creator, "__module__", "")
    return [home, *settings.plan.modules]


def _version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except (PackageNotFoundError, ValueError):
        return None


def _of_plugin(plugin: Plugin, mentioned: Collection[str] = ()) -> list[str]:
    """Name a plugin and what it requires. An optional requirement counts if it is `mentioned`."""
    if (dist := plugin.entry_point.dist) is None:
        return []
    return [dist.name, *_required_by(dist.name, mentioned)]


def _required_by(distribution: str, mentioned: Collection[str] = ()) -> Iterator[str]:
    with contextlib.suppress(PackageNotFoundError):
        for requirement in requires(distribution) or ():
            name = re.split(r"[^\w.-]", requirement, maxsplit=1)[0]
            if "extra ==" not in requirement or name in mentioned:
                yield name


def _of_env(settings: Settings) -> list[str]:
    if not (info := plugin_info(settings.env_id)):
        return _behind(env_modules(settings))
    values = [value for value in settings.options.values() if isinstance(value, str)]
    names = _of_plugin(REGISTRY.owner("env", info.id), values)
    for base in (plugin for plugin in REGISTRY.working() if plugin.entry_point.dist):
        if base.entry_point.dist.name in names[1:]:  # type: ignore[union-attr]
            names += _of_plugin(base)  # as a task that is published for Playground
    return [*names, *_behind(settings.plan.modules)]


def _behind(modules: Collection[str]) -> list[str]:
    """Name the distributions that hold some modules or that those import, and engines beneath."""
    # Any library may leave its own objects in `builtins`, as MuJoCo does.
    modules = [name for name in modules if name.partition(".")[0] not in sys.stdlib_module_names]
    packages = {name.partition(".")[0] for name in modules}
    for name in modules:
        with contextlib.suppress(ImportError, ValueError):
            if spelling(name.partition(".")[0]) not in _GENERAL or ".envs." in name:
                module = importlib.import_module(name)
                used = map(inspect.getmodule, vars(module).values())
                packages |= {one.__name__.partition(".")[0] for one in used if one} - _GENERAL
                packages |= {"mujoco"} & set(name.split("."))
    names = [name for package in sorted(packages) for name in _distributions_of(package)]
    required = [other for name in names for other in _required_by(name)]
    return [*names, *(name for name in required if spelling(name) in _ENGINES)]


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
    with contextlib.suppress(OSError, TypeError):  # it has no source
        imports = imports_in(inspect.getsource(module))  # type: ignore[arg-type]
        yield from (name.partition(".")[0] for level, name in imports if not level)


def _distributions_of(package: str) -> list[str]:
    if package in sys.stdlib_module_names or package in ("", "__main__"):
        return []
    name = package.replace("_", "-")
    return [name] if _version(name) else list(_by_package().get(package, ()))


_by_package = functools.cache(packages_distributions)  # it reads every distribution's files
