"""What the single env and the batch of a JAX task have in common."""

import dataclasses
from typing import Any

import jax
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from envcore.batching import NativeBatch
from envcore.errors import ActionError
from envcore.jax_batch.arrays import exporter, import_actions
from envcore.jax_batch.batch import JaxBatch
from envcore.jax_batch.commands import checked_commands
from envcore.jax_batch.looking_ahead import look_ahead, require_room
from envcore.jax_batch.options import JaxOptions
from envcore.jax_batch.pixels import Pixels
from envcore.jax_batch.program import Result
from envcore.jax_batch.remaking import TaskReference
from envcore.jax_batch.runtime import find_device
from envcore.jax_batch.snapshot import Snapshot, restore_snapshot, take_snapshot
from envcore.jax_batch.task import JaxTask
from envcore.options import reject_unknown, require_bool
from envcore.toolkit.aliases import Action, AnyArray, Info, Observation, OptionMap, Unchecked
from envcore.toolkit.trees import map_leaves

_REBUILT = ("task", "batch", "_export", "_pixels")


class Shell:
    """The base of `JaxEnv` and `JaxVectorEnv`."""

    batch: JaxBatch
    render_mode: str | None

    def _open(
        self,
        task: JaxTask,
        num_envs: int,
        options: JaxOptions,
        mode: AutoresetMode,
        limit: int | None,
    ) -> None:
        self._autoreset_mode = mode
        self.task, self.options, self.render_mode = task, options, options.render_mode
        device = find_device(options.device)
        self._export = exporter(options.array_type, device.platform == "cpu")
        has_pixels = options.obs_type != "state"
        keeps_last_pose = has_pixels and mode is AutoresetMode.SAME_STEP
        self.batch = JaxBatch(
            task, num_envs, device, mode, limit, options.fresh_starts, keeps_last_pose
        )
        if options.clip_actions is not None:
            self.clip_actions = options.clip_actions
        self._own_commands = checked_commands(task, None, num_envs)
        self._pixels = Pixels(task, num_envs, options) if has_pixels else None
        space = self.batch.observation_space
        self._one_space = self._pixels.space(space) if self._pixels else space
        if options.render_mode:
            self.batch.open_film(options.filmed_shot)

    @property
    def clip_actions(self) -> bool:
        """Whether actions are clipped to [-1, 1]. It may be assigned."""
        return self.batch.clips_actions

    @clip_actions.setter
    def clip_actions(self, clips: bool) -> None:
        self.batch.set_clipping(require_bool("clip_actions", clips))

    @property
    def task_config(self) -> OptionMap:
        """The config of upstream's task, by dotted key. It is empty if there is none."""
        return self.task.source.config if self.task.source else {}

    @property
    def engine_name(self) -> str | None:
        """The name of the physics that runs, such as `"mujoco"`. A run folder records it."""
        return self.task.source.engine if self.task.source else None

    @property
    def command(self) -> Any:
        """The command that the env holds, or `None` if its task draws them. It may be assigned.

        A batch has one for each env.
        """
        if self.task.joystick is None:
            raise AttributeError(f"{self.task.name} has no joystick, and so no command.")
        rows = [None if np.isnan(row[0]) else row.copy() for row in self._own_commands]
        return rows if isinstance(self, NativeBatch) else rows[0]

    @command.setter
    def command(self, command: Unchecked) -> None:
        self._own_commands = checked_commands(self.task, command, self.batch.num_envs)
        self.batch.hold_commands(self._own_commands)

    def _obey_reset_options(
        self, options: OptionMap, mask: NDArray[np.bool_] | None, *also: str
    ) -> None:
        """Check a reset's options. Hold its `command`, or else the env's own again."""
        reject_unknown(options, [*also, *(["command"] if self.task.joystick else [])], "reset")
        if "command" in options:
            commands = checked_commands(self.task, options["command"], self.batch.num_envs)
            self.batch.hold_commands(commands, mask)
        elif self.task.joystick:
            self.batch.hold_commands(self._own_commands, mask)

    def _observe(self, result: Result, changed: NDArray[np.bool_] | None = None) -> Observation:
        """Export a result's observations, with pictures if the options ask for them."""
        state = map_leaves(self._export, result.obs)
        if self._pixels is None:
            return state
        seen = self._pixels.current(self.batch.carry, changed)
        return self._pixels.combine(self._export_pictures(seen), state)

    def _export_pictures(self, seen: dict[str, Any]) -> Any:
        if self.options.array_type == "numpy":
            return seen
        return map_leaves(lambda one: self._export(jax.device_put(one, self.batch.device)), seen)

    def _close(self) -> None:
        self.batch.close()
        if self._pixels:
            self._pixels.close()

    def _metrics(self, table: Any) -> Info:
        return self.batch.named_rows(self._export(table))

    def get_state(self) -> Snapshot:
        """Take a snapshot. At the same batch size, `set_state` continues from it exactly."""
        return take_snapshot(self.batch)

    def set_state(self, state: Snapshot) -> None:
        """Continue from a snapshot. A snapshot of one env goes to every env of a batch.

        Raises:
            DataError: It is of another task, engine or model. The env is then unchanged.
        """
        restore_snapshot(self.batch, state)
        if self._pixels:
            self._pixels.forget()

    def rollout(self, actions: Action) -> tuple[Observation, AnyArray, Info]:
        """Return what some steps would give, with no autoreset. The env stays as it is.

        Each new shape of actions compiles.

        Args:
            actions: Of shape (steps, envs, size). On a single env, (steps, samples, size): each
                sample is tried from its present state.

        Returns:
            The observations, the rewards, and the infos' values, to which `terminated` is added.

        Raises:
            ActionError: They are misshapen or not finite.
            BatchTooLargeError: The results cannot fit in memory.
        """
        batch, size, is_batch = self.batch, self.task.action_size, isinstance(self, NativeBatch)
        try:
            shape = tuple(np.shape(actions))
        except ValueError:  # ragged lists
            shape = ()
        if len(shape) != 3 or 0 in shape:
            each = batch.num_envs if is_batch else "samples"
            raise ActionError(
                f"rollout takes actions of shape (steps, {each}, {size}), not {shape}."
            )
        steps, count = shape[0], batch.num_envs if is_batch else shape[1]
        require_room(batch, steps, count, self._pixels.bytes_per_env if self._pixels else 0)
        trace = look_ahead(batch, import_actions(actions, (steps, count, size), batch.device))
        obs = map_leaves(self._export, trace.outputs.obs)
        if self._pixels:
            poses = {k: np.concatenate(np.array(rows)) for k, rows in trace.outputs.pose.items()}
            flat = self._pixels.draw(poses, batch.carry.params, np.arange(steps * count))
            seen = map_leaves(lambda rows: rows.reshape(steps, count, *rows.shape[1:]), flat)
            obs = self._pixels.combine(self._export_pictures(seen), obs)
        info = batch.named_rows(self._export(trace.outputs.metrics).swapaxes(1, 2).swapaxes(0, 1))
        info["diverged"], info["terminated"] = map(self._export, (trace.diverged, trace.terminated))
        return obs, self._export(trace.reward), info

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles go through a snapshot, whose format is versioned."""
        batch, own = self.batch, {k: v for k, v in vars(self).items() if k not in _REBUILT}
        if isinstance(device := self.options.device, jax.Device):  # which cannot be copied
            own["options"] = dataclasses.replace(
                self.options, device=f"{device.platform}:{device.id}"
            )
        return {
            "own": own,
            "task": TaskReference(
                self.task, getattr(self, "spec", None), isinstance(self, NativeBatch)
            ),
            "size_and_limit": (batch.num_envs, batch.limit),
            "clips": batch.clips_actions,
            "snapshot": self.get_state() if batch.has_state else None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        own, (num_envs, limit) = state["own"], state["size_and_limit"]
        self._open(state["task"].task, num_envs, own["options"], own["_autoreset_mode"], limit)
        self.clip_actions = state["clips"]
        if state["snapshot"] is not None:
            restore_snapshot(self.batch, state["snapshot"])
        vars(self).update(own)
