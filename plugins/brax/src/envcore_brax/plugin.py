"""The hooks. Nothing here imports JAX until an env is asked for."""

from typing import Any

import envcore
from envcore.hookspecs import AnyEnv
from envcore.lazy import collector_paused
from envcore_brax.config import BACKENDS, EPISODE_STEPS, TASKS, BraxConfig

_NAMES = {f"brax/{name}-v0": upstream for name, (upstream, _) in TASKS.items()}


@envcore.hookimpl
def describe() -> envcore.Catalog:
    return envcore.Catalog(
        envs=[
            envcore.EnvInfo(f"brax/{name}-v0", text, EPISODE_STEPS, vectorized=True)
            for name, (_, text) in TASKS.items()
        ]
    )


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: dict[str, Any]) -> AnyEnv:
    config = BraxConfig(_NAMES[env_id], options.get("backend", BACKENDS[0]))

    with collector_paused():
        from envcore_brax import envs

    return envs.make_env(config, num_envs, options)
