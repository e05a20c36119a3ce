"""Driving the agent with the mouse."""

import math
from typing import Any

import numpy as np

from envcore import OptionError
from envcore.toolkit.aliases import Observation
from envcore_pusht.shells.shared_methods import PushTShell
from envcore_pusht.task.spaces import as_actions

GRAB_DISTANCE = 30  # pixels


class TeleopAgent:
    """An agent that follows the mouse, once the pointer has come near it."""

    def __init__(self, env: PushTShell, needs_render_mode: bool = True) -> None:
        if needs_render_mode and env.render_mode != "human":
            raise OptionError(
                'Teleoperation needs a window: make the env with render_mode="human".'
            )
        self._env = env
        self.following = False

    def act(self, obs: Observation = None) -> Any:
        """Return the pointer as an action, or `None`, which runs no physics, until it is near."""
        scene = self._env.simulation.scenes[0]
        if math.isnan(scene["target"][0]):  # no action yet, so the episode is new
            self.following = False
        self._env.window.pygame.display.init()
        pointer = self._env.window.pygame.mouse.get_pos()
        self.following |= math.dist(pointer, (scene["agent_x"], scene["agent_y"])) < GRAB_DISTANCE
        if not self.following:
            return None
        return as_actions(self._env.options, np.array([pointer]), self._env.simulation.scenes)[0]
