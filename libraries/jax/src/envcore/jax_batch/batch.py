"""The state of a batch on its device. Each env class of a JAX plugin is a thin layer on this."""

import math
import secrets
import weakref
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.vector import AutoresetMode
from jax.typing import ArrayLike
from numpy.typing import NDArray

from envcore.batching import require_memory
from envcore.errors import ResetNeededError, SimulatorError
from envcore.jax_batch.program import NO_LIMIT, START_ATTEMPTS, Carry, Command, Result, program_for
from envcore.jax_batch.runtime import prepare_jax
from envcore.jax_batch.studios import draw_envs, open_studio
from envcore.jax_batch.task import SUCCESS, Device, JaxTask
from envcore.toolkit.aliases import AnyArray, NumpyArray
from envcore.toolkit.shots import Shot, Studio

_WORKING_COPIES = 4  # of the carried state; a floor for what a step needs
_FRAME_COPIES = 2  # the caller's old and new one

# Where the states of Playground and of Brax have them.
_JOINT_LEAVES = {"data.qpos": "qpos", "data.qvel": "qvel", "pipeline_state.qd": "qvel"}


class JaxBatch:
    """A batch on its device, on which to build an interface other than Gymnasium's.

    Args:
        task: The simulator.
        num_envs: The size of the batch.
        device: From `find_device`.
        autoreset_mode: When an env that has ended restarts.
        max_episode_steps: The time limit, if any.
        fresh_starts: Whether each episode draws a new start.
        keeps_last_pose: Whether `carry.last_pose` holds the poses from before any restart.

    Raises:
        BatchTooLargeError: It cannot fit in memory.
        PluginError: The task's `step` changes the shapes of its state.
    """

    def __init__(
        self,
        task: JaxTask,
        num_envs: int,
        device: Device,
        autoreset_mode: AutoresetMode = AutoresetMode.DISABLED,
        max_episode_steps: int | None = None,
        fresh_starts: bool = True,
        keeps_last_pose: bool = False,
    ) -> None:
        require_memory(num_envs, 4 * task.action_size * _WORKING_COPIES)
        self.task, self.num_envs, self.device = task, num_envs, device
        self._program = program_for(task, num_envs, device, keeps_last_pose)
        if device.platform == "cpu":
            carried = sum(
                leaf.size * leaf.dtype.itemsize
                for leaf in jax.tree.leaves(self._program.carry_shapes)
            )
            require_memory(num_envs, _WORKING_COPIES * carried // num_envs)
        self.metric_names = self._program.dynamics.metric_names
        self.leaf_names = self._program.dynamics.leaf_names
        self.carry_shapes, self.limit = self._program.carry_shapes, max_episode_steps
        self.action_space = Box(-1, 1, (task.action_size,), np.float32)
        self.observation_space = _space(self._program.dynamics.single_obs_shapes)
        nobody = np.zeros(num_envs, bool)
        fields = (
            np.True_,
            np.bool_(autoreset_mode is AutoresetMode.NEXT_STEP),
            np.bool_(autoreset_mode is AutoresetMode.SAME_STEP),
            np.bool_(fresh_starts),
            _as_limit(max_episode_steps),
            np.bool_(task.clip_actions),
            nobody,
            nobody,
            np.zeros((num_envs, 2), np.uint32),
            np.zeros(num_envs, np.int32),
        )
        self._step_command: Command = Command(*jax.device_put(fields, device))
        self.clips_actions = task.clip_actions
        self._carry: Carry | None = None
        size = task.joystick.size if task.joystick else 0
        self._commands = np.full((num_envs, size), np.nan, np.float32)
        self._film: Studio | None = None
        self._frame_bytes = 0
        weakref.finalize(self, task.release)

    def set_limit(self, max_episode_steps: int | None) -> None:
        """Change the time limit to `max_episode_steps`."""
        self.limit = max_episode_steps
        limit = jax.device_put(_as_limit(max_episode_steps), self.device)
        self._step_command = self._step_command._replace(limit=limit)

    def set_clipping(self, clips: bool) -> None:
        """Choose whether actions are clipped to [-1, 1]."""
        self.clips_actions = clips
        flag = jax.device_put(np.bool_(clips), self.device)
        self._step_command = self._step_command._replace(clips=flag)

    def hold_commands(self, commands: NumpyArray, mask: NDArray[np.bool_] | None = None) -> None:
        """Hold the joysticks of all envs, or of the masked ones. A row of NaN lets go."""
        new = commands if mask is None else np.where(mask[:, None], commands, self._commands)
        new = np.array(new, np.float32)
        changed = (new.view(np.int32) != self._commands.view(np.int32)).any(axis=1)
        self._commands = new
        if self._carry is not None and changed.any():
            # A spare start shows the former command, so it is drawn again, from the same key.
            carry, has_spare = self._carry, np.array(self._carry.has_spare)
            fields = {
                "held_commands": new,
                "has_spare": has_spare & ~changed,
                "starts_drawn": np.array(carry.starts_drawn) - (has_spare & changed),
            }
            self._carry = carry._replace(**jax.device_put(fields, self.device, may_alias=False))

    def named_rows(self, table: AnyArray) -> dict[str, AnyArray]:
        """Split a result's metrics by name, with a joystick's report. Each has a row per env."""
        row = len(self.metric_names)
        named = dict(zip(self.metric_names, table, strict=False))
        if SUCCESS in named:
            named[SUCCESS] = named[SUCCESS] != 0
        for name, entry in self._program.dynamics.report_shapes.items():
            rows = table[row : row + entry.size]
            for axis in range(table.ndim - 1):  # a vector's own axis goes last
                rows = rows.swapaxes(axis, axis + 1)
            named[name] = rows if entry.ndim else table[row]
            row += entry.size
        return named

    @property
    def carry(self) -> Carry:
        """The batch's whole state. It is valid until the next step or reset reuses its memory."""
        if self._carry is None:
            raise ResetNeededError("Call reset() first.")
        return self._carry

    @property
    def has_state(self) -> bool:
        """Whether the batch has been reset, or restored."""
        return self._carry is not None

    def restore(self, carry: Carry) -> None:
        """Continue from a carry that has no `shared` arrays and no `last_pose`."""
        prepare_jax()
        if self.carry_shapes.worlds.shared and self._carry is None:
            self.reset([0] * self.num_envs)  # to make Warp's buffers
        shared = self.carry.worlds.shared if self.carry_shapes.worlds.shared else {}
        whole = carry._replace(
            worlds=carry.worlds._replace(shared=shared),
            spares=carry.spares._replace(shared=shared),
            last_pose={
                name: carry.worlds.outputs.pose[name] for name in self.carry_shapes.last_pose
            },
        )
        self._carry = jax.device_put(whole, self.device, may_alias=False)
        if carry.held_commands is not None:
            self._commands = np.array(carry.held_commands)

    def reset(
        self,
        seeds: Sequence[int | None],
        mask: NDArray[np.bool_] | None = None,
        first_steps: NDArray[np.integer[Any]] | None = None,
    ) -> Result:
        """Start new episodes. Seed s gives the start that upstream gives for `PRNGKey(s)`.

        Args:
            seeds: One for each env; `None` goes on with that env's stream.
            mask: Which envs to reset; by default all.
            first_steps: The step count that each env starts at; by default 0.

        Raises:
            SimulatorError: An env's start was not finite, at every attempt.
        """
        prepare_jax()
        mask = np.ones(self.num_envs, bool) if mask is None else mask
        run, carry = self._program.run, self._carry
        if carry is None:
            seeds = [secrets.randbits(64) if seed is None else seed for seed in seeds]
            blank = jax.tree.map(lambda s: np.zeros(s.shape, s.dtype), self._program.carry_shapes)
            if self.task.joystick:
                blank = blank._replace(held_commands=self._commands)
            carry = jax.device_put(blank, self.device, may_alias=False)
        on_host: dict[str, Any] = {  # the call itself moves them
            "is_step": np.False_,
            "reset": mask.copy(),
            "reseed": mask & np.array([seed is not None for seed in seeds]),
            "keys": np.array([divmod((seed or 0) % 2**64, 2**32) for seed in seeds], np.uint32),
        }
        if first_steps is not None:
            on_host["first_steps"] = np.array(first_steps, np.int32)
        command = self._step_command._replace(**on_host)
        self._carry, result = run(
            carry, np.zeros((self.num_envs, self.task.action_size), np.float32), command
        )
        if len(failed := np.flatnonzero(np.asarray(result.diverged))):
            raise SimulatorError(
                f"{self.task.name} diverges as it starts: env {failed[0]} drew {START_ATTEMPTS} "
                "starts, and each had NaN or infinity in its observation or pose. Check the task's "
                "reset and its options, above all the physics step."
            )
        return result

    def step(self, actions: ArrayLike) -> Result:
        """Step with what `import_actions` returned. Raises `ResetNeededError` before a reset."""
        prepare_jax()
        carry, self._carry = self.carry, None  # so that an interrupted step asks for a reset
        self._carry, result = self._program.run(carry, actions, self._step_command)
        return result

    def joint_states(self) -> dict[str, NumpyArray]:
        """Copy every env's `qpos` and `qvel`, as far as the task keeps them."""
        worlds = self.carry.worlds
        kept = {self.leaf_names[index]: rows for index, rows in worlds.physics.items()}
        found = {name: kept[leaf] for leaf, name in _JOINT_LEAVES.items() if leaf in kept}
        found |= {name: rows for name, rows in worlds.outputs.pose.items() if name == "qpos"}
        return {name: np.array(rows) for name, rows in found.items()}

    def open_film(self, shot: Shot) -> None:
        """Prepare to draw a `shot`. Raises `OptionError` if the task cannot give it."""
        studio = open_studio(self.task, shot)
        self._close_film()
        self._film, self._frame_bytes = studio, 3 * shot.width * shot.height

    def draw_some(self, envs: Sequence[int]) -> tuple[NDArray[np.uint8], ...]:
        """Draw a frame for each of some `envs`."""
        carry, rows = self.carry, np.array(envs, np.intp)
        assert self._film is not None
        require_memory(len(rows), _FRAME_COPIES * self._frame_bytes)
        return tuple(
            draw_envs(self._film, carry.worlds.outputs.pose, carry.params, rows).colors[:, 0]
        )

    def _close_film(self) -> None:
        if self._film is not None:
            self._film.close()
            self._film = None

    def close(self) -> None:
        """Free the state, what draws it, and the simulator's threads."""
        self._close_film()
        self._carry = None
        self.task.release()


def _as_limit(steps: int | None) -> np.int32:
    return np.int32(min(steps or NO_LIMIT, NO_LIMIT))


def _space(shapes: Any) -> Any:
    if isinstance(shapes, dict):
        return Dict({key: _space(shape) for key, shape in shapes.items()})
    return Box(-math.inf, math.inf, shapes.shape, shapes.dtype.type)
