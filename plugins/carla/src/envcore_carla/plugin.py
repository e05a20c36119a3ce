"""The hooks. Nothing here imports ZeroMQ until an env is asked for."""

from typing import Any

import envcore
from envcore.hookspecs import AnyEnv

CARL, STAND_IN = "carla/CaRL-v0", "carla/StandIn-v0"


@envcore.hookimpl
def describe() -> envcore.Catalog:
    return envcore.Catalog(
        envs=[
            envcore.EnvInfo(CARL, "Drive in a CaRL simulator that you start.", vectorized=True, nondeterministic=True),
            envcore.EnvInfo(STAND_IN, "Drive in a small stand-in that speaks CaRL's protocol.", vectorized=True),
        ]
    )


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: dict[str, Any]) -> AnyEnv:
    from envcore_carla.env import CarlaEnv
    from envcore_carla.standin.envs import StandInEnv, StandInVectorEnv
    from envcore_carla.vector import CarlaVectorEnv

    if num_envs is None:
        return CarlaEnv(**options) if env_id == CARL else StandInEnv(**options)
    return (CarlaVectorEnv if env_id == CARL else StandInVectorEnv)(num_envs, **options)
