"""Driving the agent with the mouse."""

import math
from typing import Any

import numpy as np

from envcore import OptionError
from envcore_pusht.shells.shared_methods import PushTShell
from envcore_pusht.task.array_types import Array

GRAB_DISTANCE = 30  # pixels


class TeleopAgent:
    """`act` gives `None`, which runs no physics, until the pointer has come near the agent."""

    def __init__(self, env: PushTShell) -> None:
        if env.render_mode != "human":
            raise OptionError(
                'Teleoperation needs a window: make the env with render_mode="human".'
            )
        self._env = env
        self.following = False

    def act(self, obs: Any = None) -> Array | None:
        scene = self._env.simulation.scenes[0]
        if math.isnan(scene["target"][0]):  # no action yet, so the episode is new
            self.following = False
        pointer = self._env.window.pygame.mouse.get_pos()
        self.following |= math.dist(pointer, (scene["agent_x"], scene["agent_y"])) < GRAB_DISTANCE
        return np.array(pointer, np.float32) if self.following else None
