"""Lets an outsider offer Playground tasks under ids of their own. It imports no JAX."""

from collections.abc import Mapping

import envcore
from envcore.hookspecs import AnyEnv
from envcore.toolkit.aliases import OptionDict, Unchecked
from envcore_playground.late_import import quick_import


def task_plugin(tasks: Mapping[str, Unchecked], descriptions: Mapping[str, str] = {}) -> object:
    """Make a plugin, for an entry point to name. Its ids take the options of Playground's.

    Args:
        tasks: By id, each as the option `task` is given. Prefer `"module:Name"`, which is not
            imported until an env is made.
        descriptions: By id, the line that `envcore list` shows.
    """
    return _TaskPlugin(dict(tasks), dict(descriptions))


class _TaskPlugin:
    def __init__(self, tasks: dict[str, Unchecked], descriptions: dict[str, str]) -> None:
        self._tasks, self._descriptions = tasks, descriptions

    def _definition(self, env_id: str) -> Unchecked:
        with quick_import():
            from envcore_playground.definitions import define_published

        return define_published(self._tasks[env_id])

    @envcore.hookimpl
    def describe(self) -> envcore.Catalog:
        texts = dict.fromkeys(self._tasks, "A task on MuJoCo Playground.") | self._descriptions
        return envcore.Catalog(
            [
                envcore.EnvInfo(one, texts[one], None, True, sets_own_limit=True)
                for one in self._tasks
            ]
        )

    @envcore.hookimpl
    def make_env(self, env_id: str, num_envs: int | None, options: OptionDict) -> AnyEnv:
        definition = self._definition(env_id)
        from envcore_playground import envs

        return envs.make_env(definition, num_envs, options)

    @envcore.hookimpl
    def describe_options(self) -> OptionDict:
        with quick_import():
            from envcore_playground.describing import described_options

        return described_options()

    @envcore.hookimpl
    def describe_task(self, env_id: str, options: OptionDict) -> OptionDict:
        definition = self._definition(env_id)
        from envcore_playground.describing import described_task

        return described_task(definition, options)

    @envcore.hookimpl
    def describe_sources(self, env_id: str, options: OptionDict) -> OptionDict:
        definition = self._definition(env_id)
        from envcore_playground.describing import described_sources

        return described_sources(definition, options)

    @envcore.hookimpl
    def kit_setup(self) -> envcore.KitSetup:
        from envcore.jax_batch import KIT_SETUP

        return KIT_SETUP
