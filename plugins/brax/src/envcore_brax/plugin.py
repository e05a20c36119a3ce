"""The hooks. Nothing here imports JAX until an env is asked for."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import envcore
from envcore.hookspecs import AnyEnv
from envcore.options import defaults_of
from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.lazy import collector_paused
from envcore_brax.config import BACKENDS, EPISODE_STEPS, TASKS, BraxConfig

_NAMES = {f"brax/{name}-v0": upstream for name, (upstream, _) in TASKS.items()}
_CUSTOM = "brax/Custom-v0"
_USAGE = (
    f"{_CUSTOM} needs the option task: a class or function, module:Name, file.py:Name, or a name "
    f"that is registered with Brax. For example: envcore run {_CUSTOM} --option task=ant.py:MyAnt"
)


@envcore.hookimpl
def describe() -> envcore.Catalog:
    """List Brax's tasks, and the id for a user's own."""
    texts = {f"brax/{name}-v0": text for name, (_, text) in TASKS.items()}
    texts[_CUSTOM] = "A task of your own, named by the option task."
    return envcore.Catalog(
        [
            envcore.EnvInfo(one, text, EPISODE_STEPS, True, needs_options=one == _CUSTOM)
            for one, text in texts.items()
        ],
        pages=Path(__file__).with_name("pages.toml"),
    )


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: OptionDict) -> AnyEnv:
    """Make a Brax env, or a batch of them."""
    config = None
    if env_id != _CUSTOM:
        config = BraxConfig(_NAMES[env_id], options.get("backend", BACKENDS[0]))
    elif options.get("task") is None:
        raise envcore.OptionError(_USAGE)

    with collector_paused():
        from envcore_brax import envs

    if config:
        return envs.make_env(config, num_envs, options)
    rest = {name: value for name, value in options.items() if name != "task"}
    return envs.make_custom_env(options["task"], num_envs, rest)


@envcore.hookimpl
def describe_options(env_id: str) -> OptionDict:
    """List our options and those of the task, with their defaults."""
    from envcore.jax_batch import JaxOptions
    from envcore_brax import upstream

    ours = {"backend": BACKENDS[0], "action_repeat": 1, "randomizer": None}
    ours |= defaults_of(JaxOptions)
    if env_id != _CUSTOM:
        return ours | upstream.task_options(_NAMES[env_id])
    return {"task": None} | ours


@envcore.hookimpl
def describe_task(options: OptionDict) -> OptionDict | None:
    """List the options of a user's task, with their defaults."""
    from envcore_brax import custom

    task = options.get("task")
    return custom.options_of(custom.find_task(task))[0] if task else None


@envcore.hookimpl
def describe_sources(options: OptionDict) -> OptionDict | None:
    """List a user's task, model and randomiser, for a run folder to digest."""
    if not options.keys() & {"task", "randomizer"}:
        return None
    from envcore_brax.envs import described_sources

    return described_sources(options)


@envcore.hookimpl
def kit_setup(name: str) -> envcore.KitSetup:
    """Ask the kit for time to compile, and for float32's tolerance."""
    from envcore.jax_batch import KIT_SETUP

    options = {"task": "inverted_pendulum"} if name == _CUSTOM else {}
    return dataclasses.replace(KIT_SETUP, options=options)


@envcore.hookimpl
def diagnose() -> Iterator[envcore.Finding]:
    """Report on Brax, JAX, MuJoCo and drawing."""
    from envcore.toolkit.mujoco_diagnosis import mujoco_findings

    return mujoco_findings("brax.envs", "brax")


@envcore.hookimpl
def describe_change(options: OptionDict, since: str) -> envcore.Change | None:
    """Say that runs from traced pixels which release 1.4 stored saw other pictures."""
    from envcore.toolkit.shots import change_of_traced_pictures

    return change_of_traced_pictures(since, options, by_default=False)
