"""The single env."""

from math import isfinite
from typing import Any

import gymnasium
from numpy import ndarray

from envcore.actions import checked_action
from envcore.batching import Restorable
from envcore.options import require_seed
from envcore.toolkit.aliases import Action, Info, Observation, OptionDict, Rendering, Unchecked
from envcore_pusht.shells.shared_methods import METADATA, PushTShell
from envcore_pusht.shells.teleop import TeleopAgent
from envcore_pusht.simulation.snapshot import Snapshot
from envcore_pusht.task import spaces
from envcore_pusht.task.options import options_for


class PushTEnv(PushTShell, Restorable, gymnasium.Env[Observation, Action]):
    """A round agent pushes a T-shaped block onto a goal, in a 512 x 512 arena with y down.

    ## Actions
    The agent's target position, which it follows for 0.1 s. `None` runs no physics.

    ## Observations
    By `obs_type`: `state` (agent x, y, block x, y, angle), `pixels`, `pixels_agent_pos`,
    `environment_state_agent_pos` or `keypoints`.

    ## Reward
    The share of the goal that the block covers, divided by 0.95, and at most 1.

    ## Start
    A seed gives the original's start for that seed. `reset` takes the options `reset_to_state`,
    `local_state` and `goal_pose`, and a shape, scale, radius or colour.

    ## End
    Truncated after 300 steps. With `terminate_on_success`, terminated above 0.95 coverage.

    ## Options
    The fields of `envcore_pusht.task.options.Options`; `env_id` picks their defaults.
    """

    metadata = METADATA

    def __init__(self, env_id: str = "pusht/PushT-v0", /, **options: Unchecked) -> None:
        self._open(options_for(env_id, options, batched=False), 1)
        self.observation_space = self.simulation.observer.space
        self.action_space = spaces.action_space(self.options)

    def reset(
        self, *, seed: int | None = None, options: OptionDict | None = None
    ) -> tuple[Observation, Info]:
        """Start an episode, and return its first observation and info."""
        seed = require_seed(seed)
        self.simulation.reset(self.simulation.everyone, [seed], options)
        super().reset(seed=seed)
        self.restored_steps = None
        obs, _, info = self._report()
        if self.options.like_gym_pusht:
            del info["coverage"]
            info["is_success"] = False
        if self.options.variations:
            drawn = self.simulation.traits.drawn(self.simulation.everyone)
            info["variation"] = {k: v[0] if v.ndim > 1 else v.item() for k, v in drawn.items()}
        return obs, info

    def step(self, action: Action) -> tuple[Observation, float, bool, bool, Info]:
        """Drive the agent towards a target for 0.1 s, and return Gymnasium's five values."""
        simulation = self.simulation
        if not simulation.started:
            self._require_episode()
        self.wind_if_restored()
        if action is None:
            simulation.idle()
        else:
            x, y = _checked_pair(action)
            simulation.engine.advance_alone(x, y)
            if simulation.observer.hides_points:
                simulation.observer.draw_visibility(simulation.everyone)
        obs, reward, info = self._report()
        terminated = simulation.options.terminate_on_success and info["is_success"]
        return obs, reward, terminated, False, info

    def set_state(self, state: Snapshot) -> None:
        """Continue from a snapshot of one env, with the steps that its episode has left."""
        super().set_state(state)
        self.restored_steps = int(self.simulation.scenes["steps"][0])

    def _report(self) -> tuple[Observation, float, Info]:
        if self.render_mode == "human":
            self.show()
        return self.simulation.observer.read_single(self.simulation.everyone)

    def render(self) -> Rendering:
        """Draw a frame, if the render mode is `"rgb_array"`."""
        # In a window, `reset` and `step` have already shown the frame.
        return self.draw()[0] if self.render_mode == "rgb_array" else None

    def pure_form(self, max_episode_steps: int | None) -> Any:
        """Give Push-T as pure JAX functions, for `envcore.make_jax`."""
        from envcore_pusht.shells.pure import pure_env

        return pure_env(self.options, max_episode_steps)

    def teleop_agent(self) -> TeleopAgent:
        """Make an agent whose `act` follows the mouse. Needs `render_mode="human"`."""
        return TeleopAgent(self)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._close_window()


def _checked_pair(action: Action) -> Any:
    """Check an action and return its two numbers. The usual array is not copied, to save time."""
    if type(action) is ndarray and action.shape == (2,):
        x, y = action.tolist()
        if type(x) is type(y) is float and isfinite(x + y):
            return x, y
    return checked_action(action, (2,)).tolist()
