"""The hooks. gym-aloha itself is imported only by workers."""

from collections.abc import Iterator
from pathlib import Path

import envcore
from envcore.hookspecs import AnyEnv
from envcore.toolkit.aliases import OptionDict

_STEPS = 400  # as LeRobot has it; gym-aloha's own ids stop at 300
_TASKS = {
    "aloha/TransferCube-v0": ("transfer_cube", "Pass a cube from the right arm to the left."),
    "aloha/Insertion-v0": ("insertion", "Lift a peg and a socket, and join them in the air."),
}


@envcore.hookimpl
def describe() -> envcore.Catalog:
    """List the two ids."""
    return envcore.Catalog(
        [envcore.EnvInfo(one, _TASKS[one][1], _STEPS, True) for one in _TASKS],
        pages=Path(__file__).with_name("pages.toml"),
    )


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: OptionDict) -> AnyEnv:
    """Make an env, or a batch of them."""
    from envcore_aloha import envs

    return envs.make_env(env_id, _TASKS[env_id][0], num_envs, options)


@envcore.hookimpl
def describe_options() -> OptionDict:
    """List the options, with their defaults."""
    from envcore.isolated import WorkerOptions
    from envcore.options import defaults_of
    from envcore_aloha.envs import TaskOptions

    return defaults_of(TaskOptions, WorkerOptions)


@envcore.hookimpl
def kit_setup() -> envcore.KitSetup:
    """Ask the kit for exact agreement, and for time to build the environment."""
    from envcore.isolated import KIT_SETUP

    return KIT_SETUP


@envcore.hookimpl
def diagnose() -> Iterator[envcore.Finding]:
    """Say whether gym-aloha's environment is built."""
    from envcore_aloha.envs import SIMULATOR

    return SIMULATOR.findings()
