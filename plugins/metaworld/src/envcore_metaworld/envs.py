"""The `metaworld/...` ids.

## Actions
The hand's move along x, y and z, and the gripper's effort, each in [-1, 1].

## Observations, reward
Upstream's 39 numbers with the goal visible, or LeRobot's picture. Upstream's reward and info.

## Start
Drawn from the seed as LeRobot does, or one of the 50 goals of the benchmark `goals`.

## End
Terminated at success, unless `terminate_on_success=False`. Truncated at 500 steps.

## Options
The fields of `TaskOptions` and of `WorkerOptions`.
"""

import functools
from dataclasses import asdict, dataclass
from pathlib import Path

from envcore import OptionError
from envcore.hookspecs import AnyEnv
from envcore.isolated import Simulator, WorkerOptions
from envcore.options import parse_options, require_bool, require_choice, require_int
from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.cache import cache_folder
from envcore.toolkit.mujoco_drawing.gl import variables_for_drawing
from envcore_metaworld.tasks import MT10, NAMES

_VERSION, _USUAL_BENCHMARK_SEED = "3.1.2", 42
SIMULATOR = Simulator(
    "metaworld",
    Path(__file__).parent / "worker" / "maker.py",
    [f"metaworld=={_VERSION}", "mujoco==3.3.0"],
    reset_options=(),
    megabytes=40,
    uses_global_generators=False,
    reuses_workers=True,
)


@dataclass(frozen=True)
class TaskOptions:
    """The options of a task. docs/manipulation.md says what each means."""

    obs_type: str = "state"
    goals: str = "drawn"
    benchmark_seed: int = _USUAL_BENCHMARK_SEED
    terminate_on_success: bool = True

    def __post_init__(self) -> None:
        require_choice("obs_type", self.obs_type, ("state", "pixels", "pixels_agent_pos"))
        if self.goals == "benchmark":
            raise OptionError(
                'goals="benchmark" is gone, since each benchmark has goals of its own. Name the '
                'one that the policy was trained on: "MT1", "MT10" or "MT50". The former value '
                'meant goals="MT50", terminate_on_success=False.'
            )
        require_choice("goals", self.goals, ("drawn", "MT1", "MT10", "MT50"))
        require_bool("terminate_on_success", self.terminate_on_success)
        seed = require_int("benchmark_seed", self.benchmark_seed, 0, 2**32 - 1)
        if seed != _USUAL_BENCHMARK_SEED and self.goals == "drawn":
            raise OptionError('benchmark_seed does nothing without goals="MT1", "MT10" or "MT50".')


def make_env(env_id: str, num_envs: int | None, given: OptionDict) -> AnyEnv:
    """Make a task as a Gymnasium env, or as a batch."""
    passed_on = WorkerOptions.names_for(num_envs)
    options = parse_options(TaskOptions, given, env_id, passed_on)
    if options.goals == "MT10" and env_id not in MT10:
        raise OptionError(
            f'{env_id} is not in MT10, and has no goals there. Use goals="MT50" or "MT1", or '
            "one of the tasks of metaworld/@MT10."
        )
    folder = cache_folder() / f"metaworld-{_VERSION}-goals"
    draws = options.obs_type != "state" or given.get("render_mode") is not None
    return SIMULATOR.make(
        num_envs,
        {**given, **asdict(options), "task": NAMES[env_id], "goals_folder": folder},
        functools.partial(variables_for_drawing, draws=draws),
    )
