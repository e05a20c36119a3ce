"""The hooks that offer Playground tasks under ids: ours, and outsiders'. It imports no JAX."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path

import envcore
from envcore.hookspecs import AnyEnv
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked
from envcore_playground.late_import import quick_import
from envcore_playground.tasks import CUSTOM

_USAGE = (
    f"playground/{CUSTOM}-v0 needs the option task: a class or function, module:Name, "
    "file.py:Name, or a name that is registered with Playground. For example: "
    f"envcore run playground/{CUSTOM}-v0 --option task=my_go1.py:MyGo1 --option impl=mujoco"
)


def task_plugin(
    tasks: Mapping[str, Unchecked], descriptions: Mapping[str, str] = {}, pages: Path | None = None
) -> object:
    """Make a plugin, for an entry point to name. Its ids take the options of Playground's.

    Args:
        tasks: By id, each as the option `task` is given. Prefer `"module:Name"`, which is not
            imported until an env is made.
        descriptions: By id, the line that `envcore list` shows.
        pages: A TOML file that explains the ids, for `envcore info`.
    """
    texts = dict.fromkeys(tasks, "A task on MuJoCo Playground.") | dict(descriptions)
    infos = [envcore.EnvInfo(one, texts[one], None, True, sets_own_limit=True) for one in tasks]
    return TaskPlugin(infos, tasks, pages)


class TaskPlugin:
    """The hooks for some ids. One that `tasks` maps to `None` takes the option `task`."""

    def __init__(
        self, infos: Sequence[envcore.EnvInfo], tasks: Mapping[str, Unchecked], pages: Path | None
    ) -> None:
        self._pages = pages
        self._infos, self._tasks = {info.id: info for info in infos}, dict(tasks)

    def _task(self, env_id: str, options: OptionMap) -> Unchecked:
        """Return an id's task, or `None` if it needs the option and was given none."""
        from envcore_playground.menagerie import copy_for

        task = self._tasks[env_id]
        if self._infos[env_id].max_episode_steps:
            copy_for(task)  # a stock task's missing files are reported before the slow import
        with quick_import():
            from envcore_playground.definitions import define_published

        if task is None:
            return options.get("task")
        return define_published(task)

    @envcore.hookimpl
    def describe(self) -> envcore.Catalog:
        """List the ids."""
        return envcore.Catalog(list(self._infos.values()), pages=self._pages)

    @envcore.hookimpl
    def make_env(self, env_id: str, num_envs: int | None, options: OptionDict) -> AnyEnv:
        """Make an env, or a batch of them."""
        if self._tasks[env_id] is None and options.get("task") is None:
            raise envcore.OptionError(_USAGE)
        task = self._task(env_id, options)
        from envcore_playground import envs

        if self._tasks[env_id] is None:
            options = {key: value for key, value in options.items() if key != "task"}
        return envs.make_env(task, num_envs, options, self._infos[env_id].max_episode_steps)

    @envcore.hookimpl
    def describe_options(self, env_id: str) -> OptionDict:
        """List our options, with their defaults."""
        with quick_import():
            from envcore_playground.describing import described_options

        if self._tasks[env_id] is None:
            return {"task": None, **described_options()}
        return described_options()

    @envcore.hookimpl
    def describe_task(self, env_id: str, options: OptionDict) -> OptionDict | None:
        """List the keys of the task's config and model, with their values."""
        with quick_import():
            from envcore_playground.describing import described_task

        task = self._tasks[env_id] or options.get("task")
        return None if task is None else described_task(task, options)

    @envcore.hookimpl
    def describe_sources(self, env_id: str, options: OptionDict) -> OptionDict | None:
        """List a user's task, model and randomiser, for a run folder to digest."""
        if self._infos[env_id].max_episode_steps and "randomizer" not in options:
            return None
        task = self._task(env_id, options)
        from envcore_playground.describing import described_sources

        return None if task is None else described_sources(task, options)

    @envcore.hookimpl
    def describe_change(self, name: str, options: OptionDict, since: str) -> envcore.Change | None:
        """Say how a run that an earlier release stored would go otherwise today."""
        from envcore_playground.changes import change_since

        if name not in self._tasks:
            return None
        return change_since(since, self._tasks[name] or options.get("task"), options)

    @envcore.hookimpl
    def kit_setup(self, name: str) -> envcore.KitSetup:
        """Ask the kit for time and float32's tolerance, or to skip a task with missing files."""
        try:
            self._task(name, {})
        except envcore.SetupError as error:
            return envcore.KitSetup(skip=str(error))
        from envcore.jax_batch import KIT_SETUP

        if self._tasks[name] is None:
            return dataclasses.replace(KIT_SETUP, options={"task": "CartpoleBalance"})
        return KIT_SETUP
