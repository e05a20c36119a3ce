"""Finds what a user's `task` is: how it is constructed, and which stock tasks it is built on."""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict
from mujoco_playground import registry

from envcore import OptionError
from envcore.errors import suggest
from envcore.toolkit.aliases import OptionDict, Unchecked
from envcore.toolkit.definitions import load_definition
from envcore.toolkit.trees import flatten
from envcore_playground.building import Recipe, class_of, peek
from envcore_playground.menagerie import copy_for, own_copy
from envcore_playground.tasks import HUMANOIDS, TASKS
from envcore_playground.upstream_types import Config, UpstreamEnv

Randomizer: TypeAlias = Callable[..., Any]

_FAMILIES = (registry.manipulation, registry.locomotion, registry.dm_control_suite)


@dataclass(frozen=True, eq=False)
class TaskDefinition:
    """A task before it is constructed.

    Attributes:
        recipe: How it is constructed.
        task_class: Its class.
        defaults: Its default config, by dotted key.
        is_fixed: Whether its code is installed, so that what was compiled for it may be reused.
    """

    recipe: Recipe
    task_class: type
    defaults: OptionDict
    is_fixed: bool

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.recipe.name

    @functools.cached_property
    def stock_names(self) -> list[str]:
        """The stock tasks of its class or of a base, with itself or its own class's first."""
        related = [name for name in TASKS if _class_named(name) in self.task_class.__mro__]
        return sorted(
            related, key=lambda name: (name != self.name, _class_named(name) is not self.task_class)
        )

    @property
    def has_stock_code(self) -> bool:
        """Whether it is one of upstream's classes, unchanged."""
        own = class_of(self.recipe.factory)
        return any(_class_named(name) is own for name in self.stock_names)

    @property
    def is_humanoid(self) -> bool:
        """Whether FastTD3's switches for G1 and T1 apply to it."""
        return any(name in HUMANOIDS for name in self.stock_names)

    @property
    def randomizer(self) -> Randomizer | None:
        """Upstream's randomiser for it, or for the stock task that it is built on."""
        names = [self.name] if self.name in TASKS else [self.name, *self.stock_names]
        return next(filter(None, map(randomizer_of, names)), None)

    @property
    def is_stock(self) -> bool:
        """Whether it is one of upstream's 54 tasks."""
        return self.is_fixed and self.name in TASKS

    def assets(self) -> Path | None:
        """Find the user's own copy of Menagerie that it loads from, if there is one."""
        return copy_for(self.name) if self.is_stock else own_copy()


def randomizer_of(name: str) -> Randomizer | None:
    """Find a registered task's randomiser. The registry's own function would print a remark."""
    tables = [getattr(family, "_randomizer", {}) for family in _FAMILIES]
    return next((table[name] for table in tables if name in table), None)


def find_randomizer(given: Unchecked) -> Randomizer:
    """Find the option `randomizer`: a function, its place as text, or a registered task's name."""
    found: Randomizer | None = given if callable(given) else None
    if isinstance(given, str):
        found = load_definition(given, "randomizer") if ":" in given else randomizer_of(given)
    if found is None:
        raise OptionError(
            "randomizer must be a function, module:name, file.py:name, or the name of a task that "
            f"has one, not {given!r}."
        )
    return found


def define(task: Unchecked) -> TaskDefinition:
    """Find the option `task`: a class or function, its place as text, or a registered name."""
    if isinstance(task, TaskDefinition):
        return task
    if isinstance(task, str) and ":" not in task:
        recipe = _registered(task)
        called = getattr(recipe.factory, "func", recipe.factory)
        is_upstreams = called.__module__.startswith("mujoco_playground.")
        return _stock(recipe) if task in TASKS and is_upstreams else _peeked(recipe, False)
    return _peeked(_recipe_of(task), False)


@functools.cache
def define_published(task: Unchecked) -> TaskDefinition:
    """Find a task that a plugin offers. Its code is installed, and is read once."""
    is_registered = isinstance(task, str) and ":" not in task
    return define(task) if is_registered else _peeked(_recipe_of(task), True)


@functools.cache
def _stock(recipe: Recipe) -> TaskDefinition:
    task_class = class_of(recipe.factory)
    assert task_class and recipe.make_config
    return TaskDefinition(recipe, task_class, dict(flatten(recipe.make_config())), True)


def _peeked(recipe: Recipe, is_fixed: bool) -> TaskDefinition:
    task_class, config = peek(recipe, own_copy())
    return TaskDefinition(recipe, task_class, dict(flatten(config)), is_fixed)


def _registered(name: str) -> Recipe:
    for family in _FAMILIES:
        if name in family._envs:
            return Recipe(name, family._envs[name], family._cfgs[name])
    known = [name for family in _FAMILIES for name in family._envs]
    hint = suggest(name, known)
    raise OptionError(
        f"Playground has no task {name!r}. Name one of your own as file.py:Name or module:Name."
        + (f" {hint}" if hint.startswith("Did") else "")
    )


def _class_named(name: str) -> type | None:
    return class_of(_registered(name).factory)


def _recipe_of(task: Unchecked) -> Recipe:
    factory = load_definition(task, "task") if isinstance(task, str) else task
    if not callable(factory) or hasattr(type(factory), "action_size"):
        raise OptionError(
            "task must be a class or function, module:Name, file.py:Name, or a registered name, "
            f"not {type(task).__name__} {task!r:.60}."
        )
    called = getattr(factory, "func", factory)
    name = getattr(called, "__name__", type(called).__name__)
    return Recipe(name, factory, _config_maker(name, factory, called))


def _config_maker(
    name: str, factory: Callable[..., UpstreamEnv], called: object
) -> Callable[[], Config] | None:
    """Find the default of the argument `config`, or if it has none, a `default_config` nearby."""
    parameter = inspect.signature(factory).parameters.get("config")
    if parameter is None:
        return None
    if isinstance(default := parameter.default, ConfigDict):
        return lambda: default
    if default is not parameter.empty:
        return None
    for place in (called, sys.modules.get(getattr(called, "__module__", ""))):
        if callable(maker := getattr(place, "default_config", None)):
            return maker  # type: ignore[no-any-return]
    raise OptionError(
        f"{name} needs a config: give its argument config a default, or write a function "
        "default_config() beside it."
    )
