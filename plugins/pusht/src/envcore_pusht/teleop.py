"""Driving the agent with the mouse."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from envcore import OptionError, SetupError
from envcore_pusht.aliases import Array

if TYPE_CHECKING:
    from envcore_pusht.env import PushTEnv

GRAB_DISTANCE = 30  # pixels


def require_display(env: "PushTEnv") -> None:
    if not env.window.visible:
        raise SetupError(
            "No display is available, and playing needs a window. Run this on a desktop, or set "
            "DISPLAY (over ssh, connect with -X)."
        )


class TeleopAgent:
    """`act` gives `None`, which runs no physics, until the pointer has come near the agent."""

    def __init__(self, env: "PushTEnv") -> None:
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


def play(
    env: "PushTEnv", next_seed: Callable[[], int], on_success: Callable[[int, list[Array]], None]
) -> None:
    """Run episodes until Q is pressed or the window is closed. R retries, and Space pauses."""
    require_display(env)
    pygame, agent = env.window.pygame, TeleopAgent(env)
    actions: list[Array] | None = None
    paused = False
    while True:
        if actions is None:
            actions, seed = [], next_seed()
            env.reset(seed=seed)
        for event in pygame.event.get():
            key = event.key if event.type == pygame.KEYDOWN else None
            if event.type == pygame.QUIT or key == pygame.K_q:
                return
            if key == pygame.K_r:
                actions = None
            paused ^= key == pygame.K_SPACE
        state = "paused" if paused else "R retries, Space pauses, Q quits"
        env.window.title = f"Push-T, seed {seed}: {state}"
        if actions is None or paused or (action := agent.act()) is None:
            env.show()
            continue
        actions.append(action)
        if env.step(action)[4]["is_success"]:
            on_success(seed, actions)
            actions = None
