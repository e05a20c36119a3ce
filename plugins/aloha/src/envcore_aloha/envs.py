"""The `aloha/...` ids.

## Actions
For the left arm and then the right: six joint angles in radians, and the gripper from 0 (closed) to
1 (open). They are never clipped.

## Observations, reward
gym-aloha's picture from the top and `agent_pos`, or a state. The reward is a stage, from 0 to 4.

## Start
gym-aloha's for the seed.

## End
Terminated at a reward of 4, which is success. Truncated at 400 steps.

## Options
The fields of `TaskOptions` and of `WorkerOptions`.
"""

import functools
from dataclasses import dataclass
from pathlib import Path

from envcore.hookspecs import AnyEnv
from envcore.isolated import Simulator, WorkerOptions
from envcore.options import parse_options, require_choice
from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.mujoco_drawing.gl import variables_for_drawing

SIMULATOR = Simulator(
    "aloha",
    Path(__file__).parent / "worker" / "maker.py",
    ["gym-aloha==0.1.5", "mujoco==3.8.1", "dm-control==1.0.41"],
    without=["labmaze"],  # only dm_control's mazes import it, and it has no wheel for Python 3.13
    reset_options=(),
    megabytes=60,
    uses_global_generators=False,
    reuses_workers=True,
)


@dataclass(frozen=True)
class TaskOptions:
    """The options of a task. docs/manipulation.md says what each means."""

    obs_type: str = "pixels_agent_pos"

    def __post_init__(self) -> None:
        require_choice("obs_type", self.obs_type, ("pixels_agent_pos", "pixels", "state"))


def make_env(env_id: str, task: str, num_envs: int | None, given: OptionDict) -> AnyEnv:
    """Make a task as a Gymnasium env, or as a batch."""
    passed_on = WorkerOptions.names_for(num_envs)
    obs_type = parse_options(TaskOptions, given, env_id, passed_on).obs_type
    draws = obs_type != "state" or given.get("render_mode") is not None
    variables = functools.partial(variables_for_drawing, draws=draws)
    return SIMULATOR.make(num_envs, {**given, "task": task, "obs_type": obs_type}, variables)
