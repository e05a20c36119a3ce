"""One task of Meta-World, under LeRobot's protocol or the paper's."""

import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from metaworld.env_dict import ALL_V3_ENVIRONMENTS, MT10_V3, MT50_V3
from metaworld.policies import ENV_POLICY_MAP

from .camera import SIDE, Camera
from .goals import benchmark_goals
from .shortcuts import quickened

_AGENT_POS, _STATE_SIZE = 4, 39
_ENDLESS, _FILM_SIZE = 2**62, (240, 240)

# The scripted policies say this whenever the hand is far from where it should go.
warnings.filterwarnings("ignore", "Constant.s. may be too high")


class Task(gymnasium.Env[Any, Any]):
    """A task whose episodes follow from their seeds. Its owner enforces the time limit."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 80}  # type: ignore[misc]

    def __init__(self, name: str, options: Any, one_hot: Any, info: dict[str, str]) -> None:
        self._options, self._one_hot, self._info = options, one_hot, info
        self._goals = goals = _goals_of(name, options)
        self.num_starts, self._expert = (
            None if goals is None else len(goals),
            ENV_POLICY_MAP[name](),
        )
        self.simulator = task = quickened(ALL_V3_ENVIRONMENTS[name])()
        self.data, self._state = task.data, np.zeros(_STATE_SIZE)
        task._set_task_called, task._partially_observable = True, not options.goal_visible
        del task.sawyer_observation_space  # it was cached with the goal hidden
        task._freeze_rand_vec, task.seeded_rand_vec = goals is not None, True
        task.max_path_length = _ENDLESS
        obs_type, size = options.obs_type, (options.width or SIDE, options.height or SIDE)
        self._camera = Camera(name, task.model, options.camera, size)
        self.action_space = Box(-1, 1, (4,), np.float32)
        seen: dict[str, Any] = {"pixels": Box(0, 255, (*size[::-1], 3), np.uint8)}
        if obs_type == "pixels_agent_pos":
            seen["agent_pos"] = Box(-1000, 1000, (_AGENT_POS,), np.float64)
        # Upstream's own bounds do not hold its first observations.
        dtype = np.float32 if len(one_hot) else np.float64  # as upstream's batches give them
        state = Box(-np.inf, np.inf, (_STATE_SIZE + len(one_hot),), dtype)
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
        return self._observation(True), {"is_success": False, **self._info}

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
        ends = has_succeeded and self._options.terminate_on_success
        return self._observation(draws), reward, ends, False, info | self._info

    def _observation(self, draws: bool) -> Any:
        if self._options.obs_type == "state":
            return np.concatenate([self._state, self._one_hot])
        return {"pixels": self.render() if draws else None, "agent_pos": self._state[:_AGENT_POS]}

    def render(self) -> Any:
        """Draw the chosen picture."""
        return self._camera.draw(self.data, self._camera.size)

    def film_frame(self) -> Any:
        """Draw the chosen size, or else a small picture with no shadows, which is far quicker."""
        if self._options.width or self._options.height:
            return self.render()
        return self._camera.draw(self.data, _FILM_SIZE, has_shadows=False)

    def expert_action(self, state: Any | None) -> Any:
        """Ask the scripted policy about a state, by default the present one."""
        return self._expert.get_action(self._state.copy() if state is None else state)


def _goals_of(task: str, options: Any) -> Any:
    if options.goals == "drawn":
        return None
    goals = benchmark_goals(options.goals, task, options.benchmark_seed, Path(options.goals_folder))
    return goals if options.goal_index is None else goals[[options.goal_index]]


def make(task: str | None, ids: dict[str, str], env_index: int, **given: Any) -> Task:
    """Make a task, or with none, the one that has this place in its benchmark's batch.

    `given` has the fields of `TaskOptions`, and `goals_folder`, where benchmarks' goals are kept.
    """
    options = SimpleNamespace(**given)
    order = list({"MT10": MT10_V3, "MT50": MT50_V3}.get(options.goals, [task]))
    name = task or order[env_index % len(order)]
    one_hot = np.eye(len(order))[order.index(name)] if options.one_hot else np.zeros(0)
    return Task(name, options, one_hot, {} if task else {"task": ids[name]})
