"""One task of gym-aloha, which draws one camera, and only when it is asked."""

from typing import Any, ClassVar

import gymnasium
import numpy as np
from dm_control.rl.control import PhysicsError
from gym_aloha.env import AlohaEnv
from gymnasium.spaces import Box, Dict

_PICTURE = (480, 640, 3)
_ARM_ACTUATORS, _ARM_JOINTS = 8, 6  # an arm's last two actuators are its fingers
_LARGEST_SEED = 2**32 - 1  # that gym-aloha takes


class Task(gymnasium.Env[Any, Any]):
    """A task whose episodes follow from their seeds. Its owner enforces the time limit."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 50}  # type: ignore[misc]

    def __init__(self, task: str, obs_type: str) -> None:
        self._obs_type, self.simulator = obs_type, AlohaEnv(task, "pixels_agent_pos")
        self._task, self._physics = self.simulator._env.task, self.simulator._env.physics
        self.data = self._physics.data
        # Upstream would draw three cameras here, at every step.
        self._task.get_observation = self.simulator._format_raw_obs = lambda _: {}
        ranges = self._physics.model.actuator_ctrlrange.reshape(2, _ARM_ACTUATORS, 2)
        with_grippers = np.concatenate([ranges[:, :_ARM_JOINTS], [[[0, 1]]] * 2], axis=1)
        self.action_space = Box(*with_grippers.reshape(-1, 2).T.astype(np.float32))
        cameras = Dict(top=Box(0, 255, _PICTURE, np.uint8))
        joints = Box(-np.inf, np.inf, self.action_space.shape, np.float64)
        self.observation_space = {
            "pixels": cameras,
            "pixels_agent_pos": Dict(pixels=cameras, agent_pos=joints),
            "state": Box(-np.inf, np.inf, self._state().shape, np.float64),
        }[obs_type]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode. With no seed upstream draws from the system, and we from the last."""
        super().reset(seed=seed)
        if seed is None or seed > _LARGEST_SEED:
            seed = int(self.np_random.integers(_LARGEST_SEED))
        info = self.simulator.reset(seed=seed)[1]
        return self._observation(True), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take one step, and return Gymnasium's five values."""
        outcome = self._advance(action)
        return self._observation(True), *outcome

    def step_without_pictures(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take one step, and give `None` in place of the picture."""
        outcome = self._advance(action)
        return self._observation(False), *outcome

    def _advance(self, action: Any) -> tuple[float, bool, bool, dict[str, Any]]:
        """Step upstream. Where wild actions make it raise, truncate it at its last state."""
        before = self._physics.get_state()
        try:
            _, reward, terminated, truncated, info = self.simulator.step(action)
        except PhysicsError:
            with self._physics.reset_context():
                self._physics.set_state(before)
            return 0.0, False, True, {"is_success": False, "diverged": True}
        return reward, terminated, truncated, info

    def _state(self) -> Any:
        readers = (self._task.get_qpos, self._task.get_qvel, self._task.get_env_state)
        return np.concatenate([read(self._physics) for read in readers])

    def _observation(self, draws: bool) -> Any:
        if self._obs_type == "state":
            return self._state()
        cameras = {"top": self.render() if draws else None}
        if self._obs_type == "pixels":
            return cameras
        return {"pixels": cameras, "agent_pos": self._task.get_qpos(self._physics)}

    def render(self) -> Any:
        """Draw the view from the top."""
        return self.simulator.render()

    def close(self) -> None:
        """Free the model, and its OpenGL context."""
        self._physics.free()


def make(task: str, obs_type: str, render_mode: str | None = None) -> Task:
    """Make a task."""
    return Task(task, obs_type)
