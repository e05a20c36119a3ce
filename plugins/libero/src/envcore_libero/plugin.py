"""The hooks. LIBERO itself is imported only by workers."""

from collections.abc import Iterator
from pathlib import Path

import envcore
from envcore.hookspecs import AnyEnv
from envcore.toolkit.aliases import OptionDict
from envcore_libero.tasks import TASKS


@envcore.hookimpl
def describe() -> envcore.Catalog:
    """List the 130 tasks."""
    return envcore.Catalog(list(map(_info, TASKS)), pages=Path(__file__).with_name("pages.toml"))


def _info(env_id: str) -> envcore.EnvInfo:
    task = TASKS[env_id]
    groups = (task.suite,) if task.suite == "90" else (task.suite, "standard")
    return envcore.EnvInfo(
        env_id, f"{task.sentence.capitalize()}.", task.steps(), True, groups=groups
    )


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: OptionDict) -> AnyEnv:
    """Make an env, or a batch of them."""
    from envcore_libero import envs

    return envs.make_env(env_id, num_envs, options)


@envcore.hookimpl
def describe_options() -> OptionDict:
    """List the options, with their defaults."""
    from envcore.isolated import WorkerOptions
    from envcore.options import defaults_of
    from envcore_libero.envs import TaskOptions

    return defaults_of(TaskOptions, WorkerOptions)


@envcore.hookimpl
def download() -> None:
    """Fetch the meshes and textures."""
    from envcore_libero import assets

    assets.download()


@envcore.hookimpl
def kit_setup() -> envcore.KitSetup:
    """Let the kit run from state: in software, its pictures would take many minutes."""
    from envcore.isolated import KIT_SETUP

    return envcore.KitSetup({"obs_type": "state"}, tolerance=0, seconds=KIT_SETUP.seconds)


@envcore.hookimpl
def diagnose() -> Iterator[envcore.Finding]:
    """Say whether LIBERO's environment is built, and whether its assets are right."""
    from envcore_libero import assets
    from envcore_libero.envs import SIMULATOR

    yield from SIMULATOR.findings()
    try:
        yield envcore.Finding("ok", f"its assets are in {assets.checked_folder()}, and are intact")
    except envcore.EnvcoreError as error:
        yield envcore.Finding("warning" if assets.are_absent() else "error", str(error))
