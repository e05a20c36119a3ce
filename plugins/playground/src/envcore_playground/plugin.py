"""The hooks. Nothing here imports JAX until an env is asked for."""

from collections.abc import Iterator
from pathlib import Path

import envcore
from envcore_playground.publishing import TaskPlugin
from envcore_playground.tasks import CUSTOM, TASKS, Task


def _info(env_id: str, task: Task) -> envcore.EnvInfo:
    text = f"A task for the robot {task.robot}."
    if task.robot is None:
        text = "A task of the DeepMind control suite."
    return envcore.EnvInfo(env_id, text, task.steps, True, groups=(task.family,))


def _plugin() -> TaskPlugin:
    names = {f"playground/{name}-v0": name for name in TASKS}
    stock = [_info(env_id, TASKS[name]) for env_id, name in names.items()]
    text = "A task of your own, named by the option task."
    custom = envcore.EnvInfo(
        f"playground/{CUSTOM}-v0", text, None, True, sets_own_limit=True, needs_options=True
    )
    return TaskPlugin(
        [*stock, custom], {**names, custom.id: None}, Path(__file__).with_name("pages.toml")
    )


_HOOKS = _plugin()
describe, make_env, kit_setup = _HOOKS.describe, _HOOKS.make_env, _HOOKS.kit_setup
describe_options, describe_task = _HOOKS.describe_options, _HOOKS.describe_task
describe_sources, describe_change = _HOOKS.describe_sources, _HOOKS.describe_change


@envcore.hookimpl
def diagnose() -> Iterator[envcore.Finding]:
    """Report on Playground, JAX, MuJoCo, drawing, torch and the robot files."""
    from envcore.toolkit.diagnosis import installed_version
    from envcore.toolkit.mujoco_diagnosis import mujoco_findings
    from envcore_playground.menagerie import copy_for, installed_copies

    yield from mujoco_findings("mujoco_playground", "playground")
    if not installed_version("torch"):
        yield envcore.Finding(
            "warning", "envcore_playground.make_env needs torch: run pip install torch"
        )
    try:
        own = copy_for("PandaPickCube")
        folders = [own] if own else installed_copies()
        yield envcore.Finding("ok", f"robot files: {', '.join(map(str, folders))}")
    except envcore.SetupError as error:
        yield envcore.Finding("warning", f"Some robots cannot load. {error}")
