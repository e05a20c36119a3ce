"""The hooks. Nothing here imports ZeroMQ until an env is asked for."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import envcore
from envcore.hookspecs import AnyEnv
from envcore.options import defaults_of
from envcore.toolkit.aliases import OptionDict

CARL, STAND_IN = "carla/CaRL-v0", "carla/StandIn-v0"


@envcore.hookimpl
def describe() -> envcore.Catalog:
    """List the client and the stand-in."""
    return envcore.Catalog(
        envs=[
            envcore.EnvInfo(
                CARL,
                "Drive in a CaRL simulator that you start.",
                vectorized=True,
                nondeterministic=True,
            ),
            envcore.EnvInfo(
                STAND_IN, "Drive in a small stand-in that speaks CaRL's protocol.", vectorized=True
            ),
        ],
        pages=Path(__file__).with_name("pages.toml"),
    )


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: OptionDict) -> AnyEnv:
    """Make a CARLA env, or a batch of them."""
    from envcore_carla.env import CarlaEnv
    from envcore_carla.standin.envs import StandInEnv, StandInVectorEnv
    from envcore_carla.vector import CarlaVectorEnv

    if num_envs is None:
        return CarlaEnv(**options) if env_id == CARL else StandInEnv(**options)
    return (CarlaVectorEnv if env_id == CARL else StandInVectorEnv)(num_envs, **options)


@envcore.hookimpl
def describe_options(env_id: str) -> OptionDict:
    """List an id's options and the config's sizes, with their defaults."""
    from envcore_carla.config import DEFAULT_PORT, CarlaConfig, ClientOptions, StandInOptions

    own = {"port": DEFAULT_PORT, "endpoint": None, **defaults_of(ClientOptions)}
    config = {f"config: {name}": value for name, value in CarlaConfig().fields.items()}
    return (own if env_id == CARL else defaults_of(StandInOptions)) | config


@envcore.hookimpl
def kit_setup(name: str, num_envs: int | None) -> Any:
    """Give the kit running stand-ins for the client to talk to."""
    from envcore_carla.standin.peers import running_stand_ins

    return running_stand_ins(num_envs) if name == CARL else None


@envcore.hookimpl
def diagnose() -> Iterator[envcore.Finding]:
    """Report whether ZeroMQ imports."""
    from envcore.toolkit.diagnosis import import_finding

    yield import_finding("zmq", "pyzmq")
