"""Checks that a plugin's hook wrappers leave other plugins' results exactly as they are.

Each trial is played without the wrappers and then with them. Every installed id is played on a
stand-in, which is quick and has no reward of 0, and also for real unless it compiles for minutes.
"""

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from gymnasium.vector import SyncVectorEnv
from gymnasium.wrappers import TimeLimit
from importlib_metadata import EntryPoint

from envcore import api
from envcore._host.discovery import Plugin
from envcore._host.isolation import allow_seconds
from envcore._host.registry import REGISTRY
from envcore.catalog import Catalog, EnvInfo
from envcore.errors import summarize
from envcore.hookspecs import PROJECT, hookimpl
from envcore.testing.addition_checks import try_on_hosts
from envcore.testing.plain_env import PlainEnv
from envcore.testing.subject import BATCH_SIZE, Broken, CannotRun, Check, Subject, play, same
from envcore.toolkit.aliases import OptionDict, Rendering, Unchecked

_STARTS, _SHORT, _LONG = 16, 4, 320  # many starts, since a sparse reward shows in few of them
_SLOW_SECONDS = 600  # a plugin that asks for more than this per check compiles for minutes
_CHECK_SECONDS = 1800
_PARTS = ("observation", "reward", "flag terminated", "flag truncated")
_OWN = "envcore_kit"
_OWN_CATALOG = Catalog(
    [EnvInfo(f"{_OWN}/Plain-v0", "", 50, True)], [f"{_OWN}/same"], [f"{_OWN}/plain"]
)


class _StandInHooks:
    """Replaces a plugin's hooks. Its envs are plain ones that record the options they get."""

    @hookimpl
    def make_env(self, num_envs: int | None, options: OptionDict) -> Any:
        def single() -> Any:
            env = PlainEnv(ending_chance=0.01)
            return env if num_envs is None else TimeLimit(env, 50)

        env = single() if num_envs is None else SyncVectorEnv([single] * num_envs)
        return self.wrap(env, options)

    @hookimpl
    def wrap(self, env: Any, options: OptionDict) -> Any:
        env.unwrapped.kit_options = {k: repr(v) for k, v in options.items() if k != "render_mode"}
        return env

    @hookimpl
    def render(self, env: Any) -> Rendering:
        return env.render()


class _Record(NamedTuple):
    """The options that a stand-in got, what `reset` and `step` returned, and a picture."""

    options: Any
    results: list[Any]
    picture: Rendering


class _Trial(NamedTuple):
    """One env, wrapper or view, single or batched, either real or with a stand-in in its place."""

    subject: Subject
    num_envs: int | None
    is_real: bool

    def __str__(self) -> str:
        form = "single" if self.num_envs is None else "batched"
        if not (self.is_real or self.subject.name.startswith(_OWN)):
            form += ", on a stand-in"
        return f"{self.subject.name} ({form})"


@contextlib.contextmanager
def _registry_with(plugins: Sequence[Plugin], wrapping: str | None, real: bool) -> Iterator[None]:
    """Swap in these plugins for a block. Only the one called `wrapping` keeps its hook wrappers."""
    installed, REGISTRY.plugins = REGISTRY.plugins, []
    for plugin in plugins:
        hooks: Any = plugin.hooks if real and plugin.name != _OWN else _StandInHooks()
        wrapped = plugin.wrapped_hooks if plugin.name == wrapping else []
        REGISTRY.plugins.append(dataclasses.replace(plugin, hooks=hooks, wrapped_hooks=wrapped))
    try:
        yield
    finally:
        REGISTRY.plugins = installed


def _record(env: Any, draw: Callable[[], Any]) -> _Record:
    results, picture = [], None
    for seed, steps in enumerate([_LONG, *[_SHORT] * _STARTS]):
        for result in play(env, steps, seed * BATCH_SIZE):
            results.append(copy.deepcopy(result))
            if len(results) == 2:  # in mid-episode, where a wrapper that steps the env shows
                picture = copy.deepcopy(draw())
    return _Record(getattr(env.unwrapped, "kit_options", None), results, picture)


def _play_trial(trial: _Trial) -> _Record:
    subject, records = trial.subject, []
    if subject.kind == "env":
        draws = "rgb_array" in REGISTRY.env_info(subject.name).render_modes or not trial.is_real
        with subject.make(trial.num_envs, **{"render_mode": "rgb_array"} if draws else {}) as env:
            return _record(env, lambda: api.render(env) if draws else None)

    def attempt(env: Any, options: Unchecked) -> Callable[[], None]:
        if subject.kind == "wrapper":
            records.append(_record(api.wrap(env, subject.name, **options), lambda: None))
        else:
            records.append(_record(env, lambda: api.render(env, subject.name, **options)))
        return lambda: None

    if refusals := try_on_hosts(subject, trial.num_envs, attempt):
        raise refusals[0]
    return records[0]


def _is_quick(subject: Subject) -> bool:
    try:
        with subject.setup() as setup:
            return (setup.seconds or 0) <= _SLOW_SECONDS
    except CannotRun:
        return False


def _trials(plugins: Sequence[Plugin], namespace: str) -> Iterator[_Trial]:
    for plugin in (plugin for plugin in plugins if plugin.name != namespace):
        for kind in ("env", "wrapper", "view"):
            for subject in (Subject(kind, name) for name in plugin.catalog.names(kind)):
                with _registry_with(plugins, None, real=True):
                    repeats = kind != "env" or subject.is_deterministic
                    forms = []  # False is a stand-in, and True the real thing
                    if kind == "env" or plugin.name == _OWN:
                        forms.append(False)
                    if plugin.name != _OWN and repeats and _is_quick(subject):
                        forms.append(True)
                yield from (_Trial(subject, n, real) for real in forms for n in (None, BATCH_SIZE))


@functools.cache
def _changes(namespace: str) -> tuple[list[str], list[str]]:
    """List the trials whose numbers, and those whose pictures, a plugin's hook wrappers change."""
    own = Plugin(EntryPoint(_OWN, __name__, PROJECT), _OWN_CATALOG)
    REGISTRY.register_ids(own)
    plugins = [own, *REGISTRY.working()]

    def outcome(trial: _Trial, wrapping: str | None) -> _Record | Exception:
        try:
            with _registry_with(plugins, wrapping, trial.is_real):
                return _play_trial(trial)
        except Exception as error:
            return error
        finally:
            allow_seconds(_CHECK_SECONDS)

    # All before the first wrapper runs, since one could patch a class for good.
    plain = {trial: outcome(trial, None) for trial in _trials(plugins, namespace)}
    numbers, pictures = [], []
    for trial, before in plain.items():
        if isinstance(before, Exception):
            continue
        after = outcome(trial, namespace)
        if isinstance(after, Exception) and not trial.is_real and _OWN not in trial.subject.name:
            trial = trial._replace(is_real=True)  # it may rightly expect the real simulator
            if trial in plain or isinstance(before := outcome(trial, None), Exception):
                continue
            after = outcome(trial, namespace)
        if isinstance(after, Exception):
            numbers.append(f"{trial} raises {summarize(after)}")
        elif difference := _difference(before, after):
            numbers.append(f"{trial} {difference}")
        elif not same(before.picture, after.picture):
            pictures.append(str(trial))
        if numbers:
            break
    return numbers, pictures


def _difference(before: _Record, after: _Record) -> str | None:
    """Describe the first difference between two records. New keys in an info do not count."""
    if before.options != after.options:
        return f"gets the options {after.options}, not {before.options}"
    for (*plain, info), (*wrapped, new_info) in zip(before.results, after.results, strict=False):
        for name, old, new in zip(_PARTS, plain, wrapped, strict=False):
            if not same(old, new):
                return f"gives the {name} {new!r:.120}, not {old!r:.120}"
        for key in (
            key for key in info if key not in new_info or not same(info[key], new_info[key])
        ):
            return f"gives info[{key!r}] = {new_info.get(key)!r:.120}, not {info[key]!r:.120}"
    return None


def _numbers_alone(subject: Subject) -> None:
    if changed := _changes(subject.name)[0]:
        raise Broken(f"With this plugin installed, {changed[0]}.")


def _pictures_alone(subject: Subject) -> None:
    numbers, pictures = _changes(subject.name)
    if pictures:
        raise Broken(f"With this plugin installed, {pictures[0]} is drawn differently.")
    if numbers:
        raise CannotRun("Its change to numbers ended the trials.")


def _wraps(*hooks: str) -> Callable[[Subject], bool]:
    def applies(subject: Subject) -> bool:
        plugin = REGISTRY.plugin(subject.name)
        return plugin is not None and any(hook in plugin.wrapped_hooks for hook in hooks)

    return applies


CHECKS = [
    Check(
        "leaves_other_plugins_numbers_alone",
        _numbers_alone,
        "In a hook wrapper, pass on other plugins' options and results untouched. Offer the "
        "change as a wrapper that users name.",
        applies=_wraps("make_env", "wrap", "render"),
    ),
    Check(
        "leaves_other_plugins_pictures_alone",
        _pictures_alone,
        "Offer the change as a view that users name.",
        False,
        _wraps("render"),
    ),
]
