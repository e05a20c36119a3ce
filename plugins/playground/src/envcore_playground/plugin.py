"""The hooks. Nothing here imports JAX until an env is asked for."""

from collections.abc import Iterator

import envcore
from envcore.hookspecs import AnyEnv
from envcore.options import defaults_of
from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.lazy import collector_paused
from envcore_playground.tasks import ROBOTS_WITHOUT_DOWNLOAD, TASKS, Task


def _description(task: Task) -> str:
    if task.robot is None:
        return "A task of the DeepMind control suite."
    needs = "" if task.robot in ROBOTS_WITHOUT_DOWNLOAD else " Needs fetch-assets."
    return f"A task for the robot {task.robot}.{needs}"


def _task_name(env_id: str) -> str:
    return env_id.removeprefix("playground/").removesuffix("-v0")


@envcore.hookimpl
def describe() -> envcore.Catalog:
    """List Playground's tasks."""
    return envcore.Catalog(
        envs=[
            envcore.EnvInfo(f"playground/{name}-v0", _description(task), task.steps, True)
            for name, task in TASKS.items()
        ]
    )


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: OptionDict) -> AnyEnv:
    """Make a Playground env, or a batch of them."""
    from envcore_playground.late_import import torch_put_off
    from envcore_playground.menagerie import assets_for

    assets_for(_task_name(env_id))  # before the slow import
    with collector_paused(), torch_put_off():
        from envcore_playground import envs

    return envs.make_env(_task_name(env_id), num_envs, options)


@envcore.hookimpl
def describe_options(env_id: str) -> OptionDict:
    """List our options and the keys of upstream's config, with their defaults."""
    from envcore.jax_batch import JaxOptions
    from envcore_playground.settings import TaskOptions, default_config

    config = {
        f"config_overrides: {key}": value
        for key, value in default_config(_task_name(env_id)).items()
    }
    return defaults_of(TaskOptions, JaxOptions) | config


@envcore.hookimpl
def kit_setup(name: str) -> envcore.KitSetup:
    """Ask the kit for time and float32's tolerance, or to skip a task whose files are missing."""
    from envcore_playground.menagerie import assets_for

    try:
        assets_for(_task_name(name))
    except envcore.SetupError as error:
        return envcore.KitSetup(skip=str(error))

    from envcore.jax_batch import KIT_SETUP

    return KIT_SETUP


@envcore.hookimpl
def diagnose() -> Iterator[envcore.Finding]:
    """Report on Playground, JAX, MuJoCo, drawing, torch and the robot files."""
    from envcore.toolkit.diagnosis import installed_version
    from envcore.toolkit.mujoco_diagnosis import mujoco_findings
    from envcore_playground.menagerie import assets_for

    yield from mujoco_findings("mujoco_playground", "playground")
    if not installed_version("torch"):
        yield envcore.Finding(
            "warning", "envcore_playground.make_env needs torch: run pip install torch"
        )
    try:
        yield envcore.Finding("ok", f"robot files: {assets_for('PandaPickCube')}")
    except envcore.SetupError as error:
        yield envcore.Finding("warning", f"Some robots cannot load. For one: {error}")
