"""Loads one plugin from its entry point, and checks it in isolation from the others."""

import contextlib
import functools
import re
from dataclasses import dataclass, field
from types import ModuleType

import pluggy
from gymnasium.envs.registration import parse_env_id
from importlib_metadata import EntryPoint, EntryPoints, entry_points

from envcore import hookspecs
from envcore._host.extras import EVALUATION_HOOKS
from envcore.catalog import Catalog, EnvInfo
from envcore.errors import PluginError, suggest, summarize

HOOK_FOR_KIND = {"env": "make_env", "wrapper": "wrap", "view": "render"}


class HookSet:
    """Hook functions as attributes, which is how pluggy takes them."""


@dataclass(eq=False)
class Plugin:
    """An installed plugin. `problem` says why it was left out, if it was."""

    entry_point: EntryPoint
    catalog: Catalog = field(default_factory=Catalog)
    problem: str | None = None
    # Apart, because only the owner's hooks answer a call, while everyone's wrappers run.
    hooks: HookSet = field(default_factory=HookSet)
    hook_wrappers: HookSet = field(default_factory=HookSet)
    wrapped_hooks: list[str] = field(default_factory=list)  # the names of those that it wraps

    @property
    def name(self) -> str:
        """The plugin's namespace."""
        return self.entry_point.name

    @property
    def distribution(self) -> str:
        """The name and version of the package that brought the plugin."""
        dist = self.entry_point.dist
        return f"{dist.name} {dist.version}" if dist else self.entry_point.module


@functools.cache
def _all_entry_points() -> EntryPoints:
    return entry_points()  # it reads every installed distribution


def declared(group: str) -> list[EntryPoint]:
    """List the entry points of a group, by name."""
    return sorted(_all_entry_points().select(group=group), key=lambda point: point.name)


@functools.cache
def _hookspecs() -> list[ModuleType]:
    """List the modules of hook specs: ours, and those that other packages declare.

    One that cannot be imported is left out, and so then is a plugin that implements its hooks.
    """
    modules: list[ModuleType] = [hookspecs]
    for point in declared("envcore.hookspecs"):
        with contextlib.suppress(Exception):
            modules.append(point.load())
    return modules


def new_manager() -> pluggy.PluginManager:
    """Make a pluggy manager that knows all hooks, and has no plugin yet."""
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    for module in _hookspecs():
        manager.add_hookspecs(module)
    return manager


def load_plugin(entry_point: EntryPoint) -> Plugin:
    """Import and check a plugin. Whatever goes wrong becomes its `problem`."""
    try:
        return _load(entry_point)
    except PluginError as error:
        return Plugin(entry_point, problem=str(error))
    except pluggy.PluginValidationError as error:
        return Plugin(entry_point, problem="wrong hook signature: " + " ".join(str(error).split()))
    except (Exception, SystemExit) as error:
        return Plugin(entry_point, problem=f"loading it raised {summarize(error)}")


def _load(entry_point: EntryPoint) -> Plugin:
    module = entry_point.load()
    manager = new_manager()
    manager.register(module, entry_point.name)
    plugin = Plugin(entry_point)
    known = [name for name, hook in vars(manager.hook).items() if hook.has_spec()]
    answered = set()
    for name, hook in vars(manager.hook).items():
        for index, impl in enumerate(hook.get_hookimpls()):
            if name not in (*known, *EVALUATION_HOOKS) and not impl.optionalhook:
                raise PluginError(f"it implements an unknown hook {name!r}. {suggest(name, known)}")
            wraps = impl.wrapper or impl.hookwrapper
            attribute = f"{name}_{index}" if impl.opts.get("specname") else name
            setattr(plugin.hook_wrappers if wraps else plugin.hooks, attribute, impl.function)
            if wraps:
                plugin.wrapped_hooks.append(name)
            else:
                answered.add(name)
    if not any(hook.get_hookimpls() for hook in vars(manager.hook).values()):
        raise PluginError(f"{entry_point.value} has no function marked with @envcore.hookimpl")
    if "describe" in answered:
        plugin.catalog = manager.hook.describe()
    _check_catalog(plugin, answered)
    return plugin


def _check_catalog(plugin: Plugin, answered: set[str]) -> None:
    """Refuse names that lie outside the namespace, repeat, or have no hook to serve them."""
    catalog = plugin.catalog
    if not isinstance(catalog, Catalog) or not all(isinstance(e, EnvInfo) for e in catalog.envs):
        raise PluginError("describe() must return envcore.Catalog(envs=[envcore.EnvInfo(...)])")
    for kind, hook in HOOK_FOR_KIND.items():
        names = catalog.names(kind)
        if names and hook not in answered:
            raise PluginError(f"it lists the {kind} {names[0]!r} but has no {hook} hook")
        for name in names:
            if not re.fullmatch(rf"{re.escape(plugin.name)}/[\w.-]+", name):
                raise PluginError(
                    f"it claims the {kind} {name!r}, outside its namespace: "
                    f"names must look like '{plugin.name}/Name'"
                )
            if names.count(name) > 1:
                raise PluginError(f"it lists the {kind} {name!r} twice")
    for info in catalog.envs:
        parse_env_id(info.id)
