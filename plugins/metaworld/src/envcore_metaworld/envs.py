"""The `metaworld/...` ids.

## Actions
The hand's move along x, y and z, and the gripper's effort, each in [-1, 1].

## Observations, reward
Upstream's 39 numbers, then perhaps the task's one-hot; or a picture. Upstream's reward and info.

## Start
Drawn from the seed as LeRobot does, or one of the 50 goals of the benchmark `goals`.

## End
Terminated at success, unless `terminate_on_success=False`. Truncated at 500 steps.

## Mixed batches
In `MT10-v3` and `MT50-v3`, env i has task i modulo their number, which `info["task"]` names.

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
from envcore_metaworld.tasks import MIXES, MT10, NAMES

_VERSION, _USUAL_BENCHMARK_SEED = "3.1.2", 42
_GOALS, _LARGEST_SIDE = 50, 4096
_CAMERAS = ("corner", "corner2", "corner3", "corner4", "topview", "behindGripper", "gripperPOV")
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
    one_hot: bool = False
    goal_visible: bool = True
    goal_index: int | None = None
    camera: str = "corner2"
    width: int | None = None
    height: int | None = None

    def __post_init__(self) -> None:
        require_choice("obs_type", self.obs_type, ("state", "pixels", "pixels_agent_pos"))
        if self.goals == "benchmark":
            raise OptionError(
                'goals="benchmark" is gone, since each benchmark has goals of its own. Name the '
                'one that the policy was trained on: "MT1", "MT10" or "MT50". The former value '
                'meant goals="MT50", terminate_on_success=False.'
            )
        require_choice("goals", self.goals, ("drawn", "MT1", "MT10", "MT50"))
        for flag in ("terminate_on_success", "one_hot", "goal_visible"):
            require_bool(flag, getattr(self, flag))
        require_choice("camera", self.camera, _CAMERAS)
        for side in (side for side in ("width", "height") if getattr(self, side) is not None):
            require_int(side, getattr(self, side), 1, _LARGEST_SIDE)
        if self.goal_index is not None:
            require_int("goal_index", self.goal_index, 0, _GOALS - 1)
        if self.one_hot and self.obs_type != "state":
            raise OptionError('one_hot extends obs_type="state". With pictures, set one_hot=False.')
        seed = require_int("benchmark_seed", self.benchmark_seed, 0, 2**32 - 1)
        of_benchmarks = {
            "benchmark_seed": seed != _USUAL_BENCHMARK_SEED,
            "one_hot": self.one_hot,
            "goal_index": self.goal_index is not None,
        }
        for name in filter(of_benchmarks.get, of_benchmarks if self.goals == "drawn" else ()):
            raise OptionError(f'{name} means nothing without goals="MT1", "MT10" or "MT50".')


def own_defaults(env_id: str) -> OptionDict:
    """List the defaults in which a mixed batch differs from a task. They are upstream's."""
    if env_id not in MIXES:
        return {}
    return {"goals": MIXES[env_id], "one_hot": True, "terminate_on_success": False}


def make_env(env_id: str, num_envs: int | None, given: OptionDict) -> AnyEnv:
    """Make a task as a Gymnasium env, or as a batch."""
    passed_on = WorkerOptions.names_for(num_envs)
    options = parse_options(TaskOptions, own_defaults(env_id) | given, env_id, passed_on)
    if env_id in MIXES:
        _require_mix(env_id, num_envs, options.goals)
    elif options.goals == "MT10" and env_id not in MT10:
        raise OptionError(
            f'{env_id} is not in MT10, and has no goals there. Use goals="MT50" or "MT1", or '
            "one of the tasks of metaworld/@MT10."
        )
    folder = cache_folder() / f"metaworld-{_VERSION}-goals"
    draws = options.obs_type != "state" or given.get("render_mode") is not None
    ids = {name: one for one, name in NAMES.items()}
    for_maker = {"task": NAMES.get(env_id), "ids": ids, "goals_folder": folder}
    variables = functools.partial(variables_for_drawing, draws=draws)
    return SIMULATOR.make(num_envs, {**given, **asdict(options), **for_maker}, variables)


def _require_mix(env_id: str, num_envs: int | None, goals: str) -> None:
    benchmark = MIXES[env_id]
    if num_envs is None:
        raise OptionError(
            f'{env_id} is a batch, with a task for each env. Call make_vec("{env_id}", '
            f"{benchmark[2:]}) with no vectorization_mode, or make one task by its own id."
        )
    if goals != benchmark:
        raise OptionError(f"{env_id} has the goals of {benchmark}. Leave out the option goals.")
