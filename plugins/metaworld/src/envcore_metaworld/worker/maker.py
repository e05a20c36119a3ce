"""One task of Meta-World, under LeRobot's protocol or the paper's."""

import warnings
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from metaworld.env_dict import ALL_V3_ENVIRONMENTS
from metaworld.policies import ENV_POLICY_MAP

from .camera import SIDE, Camera
from .goals import benchmark_goals
from .shortcuts import quickened

_AGENT_POS, _STATE_SIZE = 4, 39
_ENDLESS = 2**62

# The scripted policies say this whenever the hand is far from where it should go.
warnings.filterwarnings("ignore", "Constant.s. may be too high")


class Task(gymnasium.Env[Any, Any]):
    """A task whose episodes follow from their seeds. Its owner enforces the time limit."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 80}  # type: ignore[misc]

    def __init__(self, name: str, obs_type: str, goals: Any | None, ends_at_success: bool) -> None:
        self.num_starts, self._ends_at_success = (
            None if goals is None else len(goals),
            ends_at_success,
        )
        self._obs_type, self._goals, self._expert = obs_type, goals, ENV_POLICY_MAP[name]()
        self.simulator = task = quickened(ALL_V3_ENVIRONMENTS[name])()
        self.data = task.data
        task._set_task_called, task._partially_observable = True, False
        del task.sawyer_observation_space  # it was cached with the goal hidden
        task._freeze_rand_vec, task.seeded_rand_vec = goals is not None, True
        task.max_path_length = _ENDLESS
        self._camera, self._state = Camera(name, task.model), np.zeros(_STATE_SIZE)
        self.action_space = Box(-1, 1, (4,), np.float32)
        seen: dict[str, Any] = {"pixels": Box(0, 255, (SIDE, SIDE, 3), np.uint8)}
        if obs_type == "pixels_agent_pos":
            seen["agent_pos"] = Box(-1000, 1000, (_AGENT_POS,), np.float64)
        # Upstream's own bounds do not hold its first observations.
        state = Box(-np.inf, np.inf, (_STATE_SIZE,), np.float64)
        self.observation_space = state if obs_type == "state" else Dict(seen)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode. Upstream's `reset` ignores its seed."""
        super().reset(seed=seed)
        if seed is not None:
            self.simulator.seed(seed)
        if self._goals is not None:
            count = len(self._goals)
            index = self.np_random.integers(count) if seed is None else seed % count
            self.simulator._last_rand_vec = self._goals[index].copy()
        self._state = self.simulator.reset()[0]
        return self._observation(True), {"is_success": False}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take one step, and return Gymnasium's five values."""
        return self._step(action, True)

    def step_without_pictures(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take one step, and give `None` in place of the picture."""
        return self._step(action, False)

    def _step(self, action: Any, draws: bool) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._state, reward, _, _, info = self.simulator.step(action)
        # Upstream gives some of these as an integer or a flag in one step, and a float in the next.
        info = {key: float(value) for key, value in info.items()}
        info["is_success"] = has_succeeded = bool(info["success"])
        return (
            self._observation(draws),
            reward,
            has_succeeded and self._ends_at_success,
            False,
            info,
        )

    def _observation(self, draws: bool) -> Any:
        if self._obs_type == "state":
            return self._state
        return {"pixels": self.render() if draws else None, "agent_pos": self._state[:_AGENT_POS]}

    def render(self) -> Any:
        """Draw LeRobot's picture."""
        return self._camera.draw(self.simulator.data)

    def expert_action(self, state: Any | None) -> Any:
        """Ask the scripted policy about a state, by default the present one."""
        return self._expert.get_action(self._state.copy() if state is None else state)


def make(
    task: str,
    obs_type: str,
    goals: str,
    benchmark_seed: int,
    terminate_on_success: bool,
    goals_folder: str,
    render_mode: str | None = None,
) -> Task:
    """Make a task. `goals_folder` is where the benchmark's goals are kept, once worked out."""
    if goals == "drawn":
        return Task(task, obs_type, None, terminate_on_success)
    fixed = benchmark_goals(goals, task, benchmark_seed, Path(goals_folder))
    return Task(task, obs_type, fixed, terminate_on_success)
