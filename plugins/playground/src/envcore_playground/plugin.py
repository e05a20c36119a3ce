"""The hooks. Nothing here imports JAX until an env is asked for."""

from typing import Any

import envcore
from envcore.hookspecs import AnyEnv
from envcore.lazy import collector_paused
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
    return envcore.Catalog(
        envs=[
            envcore.EnvInfo(f"playground/{name}-v0", _description(task), task.steps, True)
            for name, task in TASKS.items()
        ]
    )


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: dict[str, Any]) -> AnyEnv:
    from envcore_playground.menagerie import assets_for

    assets_for(_task_name(env_id))  # before the slow import
    with collector_paused():
        from envcore_playground import envs

    return envs.make_env(_task_name(env_id), num_envs, options)
