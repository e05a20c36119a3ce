"""The Gymnasium env and vector env that run a JAX task."""

import hashlib
from collections.abc import Mapping
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from envcore.batching import (
    BATCH_OPTIONS,
    NativeBatch,
    Restorable,
    batch_options,
    checked_episodes,
    take,
    with_masks,
)
from envcore.errors import OptionError
from envcore.jax_batch.arrays import import_actions
from envcore.jax_batch.options import JaxOptions
from envcore.jax_batch.program import Result
from envcore.jax_batch.pure import PureEnv
from envcore.jax_batch.shell import Shell
from envcore.jax_batch.snapshot import Snapshot
from envcore.jax_batch.task import JaxTask
from envcore.options import parse_options, require_int, require_seed
from envcore.toolkit.aliases import (
    Action,
    Info,
    Json,
    JsonObject,
    NumpyArray,
    Observation,
    OptionDict,
    Rendering,
    ResetResult,
    StepResult,
    Unchecked,
)
from envcore.toolkit.trees import map_leaves

Given: TypeAlias = Mapping[str, Any]

_MOST_LISTED = 2000  # numbers of a field


def _checked(options: JaxOptions | Given | None, task: JaxTask, *also: str) -> JaxOptions:
    if isinstance(options, JaxOptions):
        return options
    return parse_options(JaxOptions, options or {}, task.name, also)


def _metadata(task: JaxTask) -> dict[str, Any]:
    modes = ["rgb_array"] if task.can_be_drawn else []
    return {"render_modes": modes, "render_fps": max(round(1 / task.seconds_per_step), 1)}


def _in_a_row(values: NumpyArray) -> Json:
    """Turn a field into JSON. A large one, such as a height field, becomes a digest."""
    if values.size > _MOST_LISTED:
        return hashlib.sha256(values.tobytes()).hexdigest()
    return values.tolist()


class JaxEnv(Shell, Restorable, gymnasium.Env[Observation, Action]):
    """One env. Gymnasium adds the id's time limit.

    Args:
        task: The simulator.
        options: A `JaxOptions`, or the dict that `make_env` was given.

    Raises:
        OptionError: An option is unknown or unusable.
    """

    def __init__(self, task: JaxTask, options: JaxOptions | Given | None = None) -> None:
        self.metadata = _metadata(task)
        self._open(task, 1, _checked(options, task), AutoresetMode.DISABLED, None)
        self.observation_space = self._one_space
        self.action_space = self.batch.action_space
        self._has_start = False

    def reset(self, *, seed: int | None = None, options: OptionDict | None = None) -> ResetResult:
        """Start an episode. Seed s gives the task's start for `PRNGKey(s)`."""
        seed = require_seed(seed)
        self._obey_reset_options(options or {}, None)
        super().reset(seed=seed)
        if seed is not None:
            self._first_seed: int | None = seed
        elif not self._has_start:
            self._first_seed = int(self.np_random.integers(2**63))
        # A lone env is restarted by `reset`, so that is where stock behaviour repeats the start.
        repeats = not (self.options.fresh_starts and self._has_start)
        result = self.batch.reset([self._first_seed if repeats else seed])
        self._has_start, self.restored_steps = True, None
        return self._report(result)

    def step(self, action: Action) -> StepResult:
        """Take one step, and return Gymnasium's five values."""
        action = import_actions(action, (self.task.action_size,), self.batch.device)
        self.wind_if_restored()
        result = self.batch.step(action[None])
        obs, info = self._report(result)
        reward, terminated, truncated = (
            np.asarray(a).item() for a in (result.reward, result.terminated, result.truncated)
        )
        return obs, reward, terminated, truncated, info

    def set_state(self, state: Snapshot) -> None:
        """Continue from a snapshot of one env."""
        super().set_state(state)
        high, low = state.arrays["keys"][0].tolist()
        self._first_seed, self._has_start = high << 32 | low, True
        self.restored_steps = int(state.arrays["steps"][0])

    def pure_form(self, max_episode_steps: int | None) -> PureEnv:
        """Give the task as pure functions, for `envcore.make_jax`."""
        if self.options.obs_type != "state" or self.options.obs_size != JaxOptions.obs_size:
            raise OptionError(
                "make_jax does not take obs_type or obs_size here, since these pictures are "
                "drawn outside JAX. Use envcore.make, or a task with a vision mode of its own."
            )
        held = self.command if self.task.joystick else None
        return PureEnv(self.task, max_episode_steps, held, self.options.clip_actions)

    def _report(self, result: Result) -> tuple[Any, Info]:
        named = self.batch.named_rows(np.array(result.metrics))
        info = {name: rows[0] if rows.ndim > 1 else rows.item() for name, rows in named.items()}
        info["diverged"] = np.asarray(result.diverged).item()
        return take(self._observe(result), 0), info

    def render(self) -> Rendering:
        """Draw a frame, if the env was made with a render mode."""
        return self.batch.draw_some([0])[0] if self.render_mode else None

    def close(self) -> None:
        """Free the state and the painters."""
        self._close()


class JaxVectorEnv(Shell, NativeBatch):
    """A vector env. Env i, reset with seed s, has the starts of a single env with seed s + i.

    Args:
        task: The simulator.
        num_envs: The size of the vector env.
        options: A `JaxOptions`, or the dict that `make_env` was given.
        episodes: `autoreset_mode` and `max_episode_steps`, if that dict does not hold them.

    Raises:
        OptionError: An option is unknown or unusable.
        BatchTooLargeError: It cannot fit in memory.
    """

    def __init__(
        self,
        task: JaxTask,
        num_envs: int,
        options: JaxOptions | Given | None = None,
        **episodes: Any,
    ) -> None:
        self.metadata = _metadata(task)
        num_envs = require_int("num_envs", num_envs, minimum=1)
        if isinstance(options, Mapping):
            episodes = batch_options(options) | episodes
        self._open(
            task, num_envs, _checked(options, task, *BATCH_OPTIONS), *checked_episodes(**episodes)
        )
        self.per_env_names = ("get_state", *(["command"] if task.joystick else []))
        super().__init__(num_envs, self._one_space, self.batch.action_space, **episodes)

    @property
    def max_episode_steps(self) -> int | None:
        """The time limit, which may be assigned."""
        return self._limit

    @max_episode_steps.setter
    def max_episode_steps(self, steps: int | None) -> None:
        self._limit = steps
        self.batch.set_limit(steps)

    def set_state(self, state: Snapshot) -> None:
        """Continue from a snapshot of this many envs, or of one env for them all."""
        if self.closed:
            self.require_started()
        super().set_state(state)
        self.started = True

    def set_attr(self, name: str, values: Any) -> None:
        """Assign an attribute for each env. `command` also takes one command for all."""
        if name == "command" and self.task.joystick:
            self.command = values
        elif name == "clip_actions":
            self.clip_actions = values
        else:
            super().set_attr(name, values)

    def reset(self, *, seed: Unchecked = None, options: OptionDict | None = None) -> ResetResult:
        """Start new episodes in all envs, or in those of `options["reset_mask"]`."""
        request = self.parse_reset(seed, options)
        self._obey_reset_options(request.options, request.mask, "reset_mask")
        result = self.batch.reset(request.seeds, request.mask)
        self.started = True
        info = {**self._metrics(result.metrics), "diverged": self._export(result.diverged)}
        return self._observe(result, request.mask), with_masks(info, request.mask)

    def step(self, actions: Action) -> StepResult:
        """Step every env, and return Gymnasium's five values."""
        return self._step(actions, None)

    def step_drawing(self, actions: Action, drawn: NDArray[np.bool_]) -> StepResult:
        """Step with some `actions`. An env that is not `drawn` may show an earlier image."""
        return self._step(actions, drawn)

    def _step(self, actions: Action, drawn: NDArray[np.bool_] | None) -> StepResult:
        self.require_started()
        shape = (self.num_envs, self.task.action_size)
        result = self.batch.step(import_actions(actions, shape, self.batch.device))
        values = {**self._metrics(result.metrics), "diverged": self._export(result.diverged)}
        info = with_masks(values, np.ones(self.num_envs, bool))
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            info |= self._final_entries(result)
        outputs = (result.reward, result.terminated, result.truncated)
        reward, terminated, truncated = map(self._export, outputs)
        return self._observe(result, drawn), reward, terminated, truncated, info

    def _final_entries(self, result: Result) -> Info:
        """Build `final_obs` and `final_info`. Only the flags have to come to the host."""
        ended = np.array(result.terminated) | np.array(result.truncated)
        if not ended.any():
            return {}
        last, final_obs = (
            map_leaves(self._export, result.last_obs),
            np.full(self.num_envs, None, object),
        )
        envs = np.flatnonzero(ended)
        for env in envs.tolist():
            final_obs[env] = take(last, env)
        if self._pixels:
            carry = self.batch.carry
            seen = self._export_pictures(self._pixels.draw(carry.last_pose, carry.params, envs))
            for row, env in enumerate(envs.tolist()):
                final_obs[env] = self._pixels.combine(take(seen, row), final_obs[env])
        last_info = {**self._metrics(result.last_metrics), "diverged": np.array(result.diverged)}
        return with_masks(
            {"final_obs": final_obs, "final_info": with_masks(last_info, ended)}, ended
        )

    def render(self) -> Rendering:
        """Draw a frame for each env, if the vector env was made with a render mode."""
        return self.batch.draw_some(range(self.num_envs)) if self.render_mode else None

    def joint_states(self) -> dict[str, NumpyArray]:
        """Give every env's `qpos` and `qvel`, as far as the task has them."""
        return self.batch.joint_states()

    def variation_of(self, index: int) -> JsonObject:
        """Give the model's fields that a randomiser drew for the env at `index`."""
        drawn = {name: np.asarray(rows)[index] for name, rows in self.batch.carry.params.items()}
        return {name: _in_a_row(values) for name, values in drawn.items()}

    def render_env(self, index: int) -> Rendering:
        """Draw a frame for the env at `index` alone, if there is a render mode."""
        return self.batch.draw_some([index])[0] if self.render_mode else None

    def close_extras(self, **kwargs: Any) -> None:
        """Free the state and the painters."""
        self._close()
