"""The hooks. Meta-World itself is imported only by workers."""

from collections.abc import Iterator

import envcore
from envcore.hookspecs import AnyEnv
from envcore.toolkit.aliases import OptionDict
from envcore_metaworld.tasks import LEVELS, MT10, NAMES

_STEPS, _GOALS = 500, 50  # of an episode, and of a task in a benchmark


@envcore.hookimpl
def describe() -> envcore.Catalog:
    """List the 50 ids."""
    return envcore.Catalog([_info(env_id) for env_id in NAMES])


def _info(env_id: str) -> envcore.EnvInfo:
    groups = (LEVELS[env_id], *(["MT10"] if env_id in MT10 else []))
    text = f"Meta-World's {NAMES[env_id]} ({', '.join(groups)})."
    return envcore.EnvInfo(env_id, text, _STEPS, True, groups=groups)


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: OptionDict) -> AnyEnv:
    """Make an env, or a batch of them."""
    from envcore_metaworld import envs

    return envs.make_env(env_id, num_envs, options)


@envcore.hookimpl
def describe_options() -> OptionDict:
    """List the options, with their defaults."""
    from envcore.isolated import WorkerOptions
    from envcore.options import defaults_of
    from envcore_metaworld.envs import TaskOptions

    return defaults_of(TaskOptions, WorkerOptions)


@envcore.hookimpl
def describe_change(options: OptionDict) -> envcore.Change | None:
    """Say what `goals="benchmark"` meant in the runs that release 1.4 stored."""
    if options.get("goals") != "benchmark":
        return None
    reason = 'its goals="benchmark" were those of MT50, and its episodes went on after success'
    return envcore.Change(reason, {"goals": "MT50", "terminate_on_success": False}, _GOALS)


@envcore.hookimpl
def kit_setup() -> envcore.KitSetup:
    """Ask the kit for exact agreement, and for time to build the environment."""
    from envcore.isolated import KIT_SETUP

    return KIT_SETUP


@envcore.hookimpl
def diagnose() -> Iterator[envcore.Finding]:
    """Say whether Meta-World's environment is built."""
    from envcore_metaworld.envs import SIMULATOR

    return SIMULATOR.findings()
