"""The hooks. Nothing here imports JAX until an env is asked for."""

import dataclasses
from collections.abc import Iterator

import envcore
from envcore.hookspecs import AnyEnv
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked
from envcore_playground.late_import import quick_import
from envcore_playground.tasks import CUSTOM, ROBOTS_WITHOUT_DOWNLOAD, TASKS, Task

_USAGE = (
    f"playground/{CUSTOM}-v0 needs the option task: a class or function, module:Name, "
    "file.py:Name, or a name that is registered with Playground. For example: "
    f"envcore run playground/{CUSTOM}-v0 --option task=my_go1.py:MyGo1 --option impl=mujoco"
)


def _description(task: Task) -> str:
    if task.robot is None:
        return "A task of the DeepMind control suite."
    needs = "" if task.robot in ROBOTS_WITHOUT_DOWNLOAD else " Needs fetch-assets."
    return f"A task for the robot {task.robot}.{needs}"


def _task_name(env_id: str) -> str:
    return env_id.removeprefix("playground/").removesuffix("-v0")


def _task_of(env_id: str, options: OptionMap) -> Unchecked:
    name = _task_name(env_id)
    return options.get("task") if name == CUSTOM else name


@envcore.hookimpl
def describe() -> envcore.Catalog:
    """List Playground's tasks, and the id for a user's own."""
    stock = [
        envcore.EnvInfo(f"playground/{name}-v0", _description(task), task.steps, True)
        for name, task in TASKS.items()
    ]
    text = "A task of your own, named by the option task."
    custom = envcore.EnvInfo(f"playground/{CUSTOM}-v0", text, None, True, sets_own_limit=True)
    return envcore.Catalog(envs=[*stock, custom])


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: OptionDict) -> AnyEnv:
    """Make a Playground env, or a batch of them."""
    from envcore_playground.menagerie import assets_for

    name, task, steps = _task_name(env_id), _task_of(env_id, options), None
    if name != CUSTOM:
        assets_for(name)  # before the slow import
        steps = TASKS[name].steps
    elif task is None:
        raise envcore.OptionError(_USAGE)
    else:
        options = {key: value for key, value in options.items() if key != "task"}
    with quick_import():
        from envcore_playground import envs

    return envs.make_env(task, num_envs, options, steps)


@envcore.hookimpl
def describe_options(env_id: str) -> OptionDict:
    """List our options, with their defaults."""
    with quick_import():
        from envcore_playground.describing import described_options

    return ({"task": None} if _task_name(env_id) == CUSTOM else {}) | described_options()


@envcore.hookimpl
def describe_task(env_id: str, options: OptionDict) -> OptionDict | None:
    """List the keys of the task's config and model, with their values."""
    with quick_import():
        from envcore_playground.describing import described_task

    task = _task_of(env_id, options)
    return None if task is None else described_task(task, options)


@envcore.hookimpl
def describe_sources(env_id: str, options: OptionDict) -> OptionDict | None:
    """List a user's task, model and randomiser, for a run folder to digest."""
    task = _task_of(env_id, options)
    if task is None or not options.keys() & {"task", "randomizer"}:
        return None
    with quick_import():
        from envcore_playground.describing import described_sources

    return described_sources(task, options)


@envcore.hookimpl
def kit_setup(name: str) -> envcore.KitSetup:
    """Ask the kit for time and float32's tolerance, or to skip a task whose files are missing."""
    from envcore_playground.menagerie import assets_for

    try:
        if _task_name(name) != CUSTOM:
            assets_for(_task_name(name))
    except envcore.SetupError as error:
        return envcore.KitSetup(skip=str(error))

    from envcore.jax_batch import KIT_SETUP

    options = {"task": "CartpoleBalance"} if _task_name(name) == CUSTOM else {}
    return dataclasses.replace(KIT_SETUP, options=options)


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
