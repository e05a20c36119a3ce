"""An env with no simulator, on which the kit tries what serves any env."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from envcore.toolkit.aliases import (
    Action,
    Observation,
    OptionDict,
    Rendering,
    ResetResult,
    StepResult,
)


class PlainEnv(gymnasium.Env[Observation, Action]):
    """An env whose numbers are never 0 and depend on the actions, so that any change shows."""

    def __init__(self, ending_chance: float = 0.2) -> None:
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
        self.render_mode = "rgb_array"
        self.observation_space, self.action_space = Box(-1, 1, (3,)), Box(-1, 1, (2,))
        self._ending_chance = ending_chance

    def reset(self, *, seed: int | None = None, options: OptionDict | None = None) -> ResetResult:
        """Return a random observation."""
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 3).astype(np.float32), {}

    def step(self, action: Action) -> StepResult:
        """Return a random observation and reward, and end the episode by chance."""
        reward = float(self.np_random.normal(0, 20) + np.sum(action, dtype=float))
        ends = bool(self.np_random.random() < self._ending_chance)
        return self.reset()[0], reward, ends, False, {"is_success": ends}

    def render(self) -> Rendering:
        """Return a grey picture."""
        return np.full((64, 64, 3), 128, np.uint8)
