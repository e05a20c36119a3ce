"""The installed plugins: who owns which name, and how a hook reaches its owner."""

import functools
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import gymnasium
import pluggy
from gymnasium.envs.registration import parse_env_id
from importlib_metadata import EntryPoint

from envcore._host import running_imports
from envcore._host.discovery import Plugin, declared, load_plugin, new_manager
from envcore._host.extras import EXTRAS, install_hint
from envcore.catalog import EnvInfo
from envcore.errors import PluginError, UnknownNameError, suggest, summarize
from envcore.hookspecs import PROJECT

DISABLE_VARIABLE = "ENVCORE_DISABLE_PLUGINS"
DISABLED = f"it is named in {DISABLE_VARIABLE}"


def installed_entry_points() -> list[EntryPoint]:
    """List the entry points of all installed plugins, by name."""
    return declared(PROJECT)


def disabled_names(points: Iterable[EntryPoint]) -> set[str]:
    """Return the names of the plugins that `ENVCORE_DISABLE_PLUGINS` leaves out."""
    wanted = set(map(_spelling, _disabled_words()))
    return {point.name for point in points if _spelling(point.name) in wanted}


def disabling(*names: str) -> str:
    """Return a value for `ENVCORE_DISABLE_PLUGINS` that leaves out these plugins as well."""
    return ",".join(dict.fromkeys([*_disabled_words(), *names]))


def _disabled_words() -> list[str]:
    return os.environ.get(DISABLE_VARIABLE, "").replace(",", " ").split()


def _spelling(name: str) -> str:
    """Normalise a name, since an extra has hyphens where its namespace has underscores."""
    return name.lower().replace("-", "_")


class Registry:
    """The installed plugins, including those that were left out."""

    def __init__(self) -> None:
        self.plugins: list[Plugin] = []
        self._relay = functools.lru_cache(maxsize=256)(self._new_relay)

    def discover(self, unfit: Mapping[str, str] | None = None) -> None:
        """Load the installed plugins, and register their ids with Gymnasium.

        `unfit` says, by an entry point's value, why a plugin must not be imported.
        """
        points = installed_entry_points()
        disabled = disabled_names(points)
        for name in sorted(_disabled_words()):
            if _spelling(name) not in {*map(_spelling, disabled), *EXTRAS}:
                hint = suggest(name, [point.name for point in points])
                warnings.warn(
                    f"{DISABLE_VARIABLE} names {name!r}, but no such plugin is installed. {hint}",
                    stacklevel=2,
                )
        for point in points:
            if problem := DISABLED if point.name in disabled else (unfit or {}).get(point.value):
                self.plugins.append(Plugin(point, problem=problem))
            else:
                self.add(point)

    def add(self, entry_point: EntryPoint) -> None:
        """Load one plugin. If it is still being imported, try again when that import ends."""
        module = entry_point.value.partition(":")[0].strip()
        if running_imports.is_running(module):
            plugin = Plugin(entry_point, problem="its import has not finished")
        else:
            plugin = load_plugin(entry_point)
        self.plugins.append(plugin)
        if plugin.problem is None:
            self.register_ids(plugin)
        elif importer := running_imports.running_relative(module):
            running_imports.when_imported(importer, functools.partial(self._add_again, plugin))

    def _add_again(self, plugin: Plugin) -> None:
        self.plugins.remove(plugin)
        self.add(plugin.entry_point)

    def register_ids(self, plugin: Plugin) -> None:
        """Register a plugin's ids with Gymnasium: all of them, or none."""
        # An id that is taken belongs to a rival for the namespace, or was registered by the user.
        fresh = [info for info in plugin.catalog.envs if info.id not in gymnasium.registry]
        try:
            for info in fresh:
                gymnasium.register(
                    info.id,
                    entry_point=f"envcore.creators:single/{info.id}",
                    vector_entry_point=(
                        f"envcore.creators:batch/{info.id}" if info.vectorized else None
                    ),
                    max_episode_steps=info.max_episode_steps,
                    nondeterministic=info.nondeterministic,
                )
        except gymnasium.error.Error as error:
            plugin.problem = f"Gymnasium refused its ids: {summarize(error)}"
            for info in fresh:
                gymnasium.registry.pop(info.id, None)

    def problem_of(self, plugin: Plugin) -> str | None:
        """Return why a plugin cannot be used, or `None` if it can."""
        if plugin.problem:
            return plugin.problem
        claimants = [other for other in self.plugins if other.name == plugin.name]
        if len(claimants) == 1:
            return None
        names = " and ".join(sorted(other.distribution for other in claimants))
        return f"{names} both claim the namespace {plugin.name!r}; uninstall one of them"

    def working(self) -> Iterator[Plugin]:
        """Yield the plugins that can be used."""
        return (plugin for plugin in self.plugins if self.problem_of(plugin) is None)

    def names(self, kind: str) -> list[str]:
        """List the names of one kind that the working plugins offer."""
        return [name for plugin in self.working() for name in plugin.catalog.names(kind)]

    def plugin(self, namespace: str) -> Plugin | None:
        """Find the plugin of a namespace, if one is installed. Raise if it cannot be used."""
        claimants = [plugin for plugin in self.plugins if plugin.name == namespace]
        if not claimants:
            return None
        plugin = min(claimants, key=lambda claimant: claimant.problem is not None)
        if problem := self.problem_of(plugin):
            raise PluginError(
                f"The plugin {namespace!r} ({plugin.distribution}) was left out: {problem}"
            )
        return plugin

    def owner(self, kind: str, name: str) -> Plugin:
        """Find the plugin that offers an env, wrapper or view, or raise with the remedy."""
        namespace = str(name).partition("/")[0]
        plugin = self.plugin(namespace)
        if plugin and name in plugin.catalog.names(kind):
            return plugin
        if plugin is None and namespace in EXTRAS:
            hint = install_hint(namespace.replace("_", "-"))
            raise UnknownNameError(f"The {kind} {name!r} needs the {namespace} plugin. {hint}")
        known = self.names(kind)
        if kind == "view":
            known.append("default")
        elif kind == "env" and plugin is None:
            known += [env_id for env_id in gymnasium.registry if parse_env_id(env_id)[0] is None]
        raise UnknownNameError(f"Unknown {kind} {name!r}. {suggest(name, known)}")

    def env_info(self, env_id: str) -> EnvInfo:
        """Return what an id's plugin declares about it."""
        return next(info for info in self.owner("env", env_id).catalog.envs if info.id == env_id)

    def call(self, hooks: object, hook: str, /, **arguments: Any) -> Any:
        """Call a hook of one plugin, with the hook wrappers of all plugins round it."""
        return getattr(self._relay(hooks, tuple(self.plugins)), hook)(**arguments)

    def _new_relay(self, hooks: object, plugins: tuple[Plugin, ...]) -> pluggy.HookRelay:
        """Build pluggy's caller for one plugin's hooks. `plugins` is only the cache's key.

        It is cached because building it costs more than drawing a frame.
        """
        manager = new_manager()
        manager.register(hooks, "owner")
        for plugin in self.working():
            if plugin.wrapped_hooks:
                manager.register(plugin.hook_wrappers, f"wrappers of {plugin.name}")
        return manager.hook


REGISTRY = Registry()
