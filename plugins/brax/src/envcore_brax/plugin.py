"""The hooks. Nothing here imports JAX until an env is asked for."""

from collections.abc import Iterator

import envcore
from envcore.hookspecs import AnyEnv
from envcore.options import defaults_of
from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.lazy import collector_paused
from envcore_brax.config import BACKENDS, EPISODE_STEPS, TASKS, BraxConfig

_NAMES = {f"brax/{name}-v0": upstream for name, (upstream, _) in TASKS.items()}


@envcore.hookimpl
def describe() -> envcore.Catalog:
    """List Brax's tasks."""
    return envcore.Catalog(
        envs=[
            envcore.EnvInfo(f"brax/{name}-v0", text, EPISODE_STEPS, vectorized=True)
            for name, (_, text) in TASKS.items()
        ]
    )


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: OptionDict) -> AnyEnv:
    """Make a Brax env, or a batch of them."""
    config = BraxConfig(_NAMES[env_id], options.get("backend", BACKENDS[0]))

    with collector_paused():
        from envcore_brax import envs

    return envs.make_env(config, num_envs, options)


@envcore.hookimpl
def describe_options(env_id: str) -> OptionDict:
    """List our options and those of upstream's task, with their defaults."""
    from envcore.jax_batch import JaxOptions
    from envcore_brax.upstream import task_options

    return {
        "backend": BACKENDS[0],
        "action_repeat": 1,
        **defaults_of(JaxOptions),
        **task_options(_NAMES[env_id]),
    }


@envcore.hookimpl
def kit_setup() -> envcore.KitSetup:
    """Ask the kit for time to compile, and for float32's tolerance."""
    from envcore.jax_batch import KIT_SETUP

    return KIT_SETUP


@envcore.hookimpl
def diagnose() -> Iterator[envcore.Finding]:
    """Report on Brax, JAX, MuJoCo and drawing."""
    from envcore.toolkit.mujoco_diagnosis import mujoco_findings

    return mujoco_findings("brax.envs", "brax", mujoco_below=4)
