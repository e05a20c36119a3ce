"""The batch."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from envcore.actions import checked_action
from envcore.batching import NativeBatch, batch_options, final_entries, with_masks
from envcore.options import require_int
from envcore.toolkit.aliases import (
    Action,
    Info,
    Observation,
    OptionDict,
    Rendering,
    ResetResult,
    StepResult,
    Unchecked,
)
from envcore_pusht.shells.shared_methods import METADATA, PushTShell
from envcore_pusht.simulation.snapshot import Snapshot
from envcore_pusht.task import spaces, world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import options_for

_NEVER = np.iinfo(np.int64).max


class PushTVectorEnv(PushTShell, NativeBatch):
    """A batch of `PushTEnv`. Env i, reset with seed s, equals a single env with seed s + i."""

    metadata = METADATA
    per_env_names = ("success_threshold", "goal_pose", "k_p", "k_v", "get_state", "draw")
    _may_await_reset = True  # if not, a step saves a pass over the scenes

    def __init__(
        self, num_envs: int, env_id: str = "pusht/PushT-v0", /, **options: Unchecked
    ) -> None:
        num_envs = require_int("num_envs", num_envs, minimum=1)
        self._open(options_for(env_id, options, batched=True), num_envs)
        observations, actions = self.simulation.observer.space, spaces.action_space(self.options)
        super().__init__(num_envs, observations, actions, **batch_options(options))

    def reset(self, *, seed: Unchecked = None, options: OptionDict | None = None) -> ResetResult:
        """Start new episodes in all envs, or in those of `options["reset_mask"]`."""
        request = self.parse_reset(seed, options)
        simulation = self.simulation
        simulation.reset(np.flatnonzero(request.mask), request.seeds, request.options)
        self.started = True
        obs, _, values = simulation.observer.read(simulation.everyone)
        return obs, self._finish(values, request.mask, restarted=request.mask)

    def step(self, actions: Action) -> StepResult:
        """Step every env, and return Gymnasium's five values."""
        self.require_started()
        actions = checked_action(actions, (self.num_envs, 2), batched=True)
        simulation, scenes = self.simulation, self.simulation.scenes
        next_step = self.autoreset_mode is AutoresetMode.NEXT_STEP
        restarted = np.zeros(self.num_envs, bool)
        if (
            self._may_await_reset
            and next_step
            and (restarted := scenes["awaits_reset"].copy()).any()
        ):
            simulation.step(np.flatnonzero(~restarted), actions)
            simulation.reset(np.flatnonzero(restarted))
        else:
            simulation.step(simulation.everyone, actions)

        obs, reward, values, steps = simulation.observer.read_with_steps(simulation.everyone)
        reward[restarted] = 0.0
        terminated = values["is_success"] & ~restarted & self.options.terminate_on_success
        truncated = steps >= (self.max_episode_steps or _NEVER)
        ended = terminated | truncated
        final = {}
        self._may_await_reset = bool(ended.any())
        if self._may_await_reset:
            if next_step:
                scenes["awaits_reset"] = ended
            elif self.autoreset_mode is AutoresetMode.SAME_STEP:
                final, restarted = self._restart_now(obs, values, ended), ended
        info = self._finish(values, np.ones(self.num_envs, bool), restarted)
        return obs, reward, terminated, truncated, info | final

    def _restart_now(self, obs: Observation, values: dict[str, Array], ended: Array) -> Info:
        """Put the new episodes' rows into `obs` and `values`, and return the old ones'."""
        final = final_entries(obs, {key: value.copy() for key, value in values.items()}, ended)
        rows = np.flatnonzero(ended)
        self.simulation.reset(rows)
        new_obs, _, new_values = self.simulation.observer.read(rows)
        _put_rows(obs, rows, new_obs)
        _put_rows(values, rows, new_values)
        return final

    def _finish(self, values: dict[str, Array], present: Array, restarted: Array) -> Info:
        """Update the window, and put the info into Gymnasium's layout."""
        if self.render_mode == "human":
            self.show()
        info = with_masks(values, present)
        if (self.options.variations or self.options.reaches_goal_state) and restarted.any():
            info |= self._start_info(restarted)
        if self.options.like_gym_pusht:  # whose `reset` reports neither coverage nor success
            info["is_success"] &= ~restarted
            info["_coverage"] &= ~restarted
            if not info["_coverage"].any():
                del info["coverage"], info["_coverage"]
        return info

    def _start_info(self, restarted: Array) -> Info:
        """Build the info that comes with resets only: variations, and the goals' pictures."""
        simulation, info = self.simulation, dict[str, Any]()
        if self.options.variations:
            info["variation"] = with_masks(simulation.traits.drawn(simulation.everyone), restarted)
        if self.options.reaches_goal_state:
            pictures = simulation.goal_pictures(np.flatnonzero(restarted))
            info["goal"] = np.zeros((self.num_envs, *pictures.shape[1:]), np.uint8)
            info["goal"][restarted] = pictures
        return with_masks(info, restarted)

    def set_state(self, state: Snapshot) -> None:
        """Continue from a snapshot of this many envs, or of one env for them all."""
        self._may_await_reset = True
        try:
            super().set_state(state)
        finally:  # its warning may have been made an error
            self.started = self.simulation.started

    def render(self) -> Rendering:
        """Draw a frame for each env, if the render mode is `"rgb_array"`."""
        return tuple(self.draw()) if self.render_mode == "rgb_array" else None

    def film_frame(self, index: int) -> Rendering:
        """Draw one env for a run's film: at the arena's own size, unless the user chose one."""
        is_chosen = self.options.like_gym_pusht or (self.spec and "render_size" in self.spec.kwargs)
        return self.draw(None if is_chosen else world.ARENA, count=index + 1)[index]

    def close_extras(self, **kwargs: Any) -> None:
        """Close the window, if there is one."""
        self._close_window()


def _put_rows(batched: Any, rows: Array, new: Any) -> None:
    if isinstance(batched, dict):
        for key, value in batched.items():
            value[rows] = new[key]
    else:
        batched[rows] = new
