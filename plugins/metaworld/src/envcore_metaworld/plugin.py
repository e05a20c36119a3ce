"""The hooks. Meta-World itself is imported only by workers."""

from collections.abc import Iterator
from pathlib import Path

import envcore
from envcore.hookspecs import AnyEnv
from envcore.toolkit.aliases import OptionDict
from envcore_metaworld.tasks import LEVELS, MIXES, MT10, NAMES

_STEPS, _GOALS = 500, 50  # of an episode, and of a task in a benchmark


@envcore.hookimpl
def describe() -> envcore.Catalog:
    """List the 50 tasks, and the two batches that mix them."""
    return envcore.Catalog(
        [*map(_info, NAMES), *map(_mix_info, MIXES)], pages=Path(__file__).with_name("pages.toml")
    )


def _mix_info(env_id: str) -> envcore.EnvInfo:
    benchmark = MIXES[env_id]
    tasks = "metaworld/@MT10" if benchmark == "MT10" else '"metaworld/*"'
    text = f"A batch for training on Meta-World's {benchmark}, with a task for each env."
    suite = f"{tasks} --option goals={benchmark} --option one_hot=true"
    return envcore.EnvInfo(env_id, text, _STEPS, True, scored_by=suite)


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
def describe_options(env_id: str) -> OptionDict:
    """List the options, with their defaults."""
    from envcore.isolated import WorkerOptions
    from envcore.options import defaults_of
    from envcore_metaworld.envs import TaskOptions, own_defaults

    return defaults_of(TaskOptions, WorkerOptions) | own_defaults(env_id)


@envcore.hookimpl
def describe_change(options: OptionDict) -> envcore.Change | None:
    """Say what `goals="benchmark"` meant in the runs that release 1.4 stored."""
    if options.get("goals") != "benchmark":
        return None
    reason = 'its goals="benchmark" were those of MT50, and its episodes went on after success'
    return envcore.Change(reason, {"goals": "MT50", "terminate_on_success": False}, _GOALS)


@envcore.hookimpl
def kit_setup(name: str) -> envcore.KitSetup:
    """Ask the kit for exact agreement, and for time to build the environment."""
    from envcore.isolated import KIT_SETUP

    if name in MIXES:
        return envcore.KitSetup(skip="it has no single env to compare its batch with")
    return KIT_SETUP


@envcore.hookimpl
def diagnose() -> Iterator[envcore.Finding]:
    """Say whether Meta-World's environment is built."""
    from envcore_metaworld.envs import SIMULATOR

    return SIMULATOR.findings()
