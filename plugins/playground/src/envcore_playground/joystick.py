"""Holds the command of a joystick task, and reports how well the robot follows it."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
from mujoco_playground._src import mjx_env

from envcore.jax_batch import State
from envcore.toolkit.patching import patched, patched_for_this_thread
from envcore_playground.upstream_types import MjxData, UpstreamEnv

_REPORT = "joystick_report"
# What upstream's robots call their linear and angular velocity, in their own frame.
_VELOCITIES = (("get_local_linvel", "get_gyro"), ("_get_local_linvel", "_get_localrpyrate"))


class HeldJoystick:
    """Runs a task's `reset` and `step`, with a held command in place of those that it draws.

    Tasks draw a command in several ways, and build an observation from it at once. So it is
    replaced as it leaves `sample_command`, and wherever `info` is passed to one of their methods.
    """

    size = 3

    def __init__(self, env: UpstreamEnv) -> None:
        self._env, self._task = env, env.unwrapped
        self._held: jax.Array | None = None
        self._ours: list[jax.Array] = []
        self.can_hold = hasattr(env, "sample_command")  # a traced `reset` settles it

    @contextlib.contextmanager
    def holding(self, command: jax.Array) -> Iterator[None]:
        """Hold a command in this block, unless it is NaN."""
        with patched(self, "_held", command):
            yield

    def report(self, state: State) -> Mapping[str, jax.Array]:
        """Give the command that the latest reward was for, and the errors in following it."""
        return dict(state.info[_REPORT])

    def reset(self, key: jax.Array) -> State:
        """Run the task's `reset`."""
        with self._steering():
            state = self._env.reset(key)
            info = getattr(state, "info", None)
            self.can_hold = _has_command(info) and self._is_ours(state.info["command"])
        return self._reporting(state, state.info["command"]) if self.can_hold else state

    def step(self, state: State, action: jax.Array) -> State:
        """Run the task's `step`."""
        if _REPORT not in (getattr(state, "info", None) or {}):
            return self._env.step(state, action)
        with self._steering():
            info = {key: value for key, value in state.info.items() if key != _REPORT}
            followed = info["command"] = self._replaced(info["command"])
            state = self._env.step(state.replace(info=info), action)
            self._replace_in(state.info)
        return self._reporting(state, followed)

    @contextlib.contextmanager
    def _steering(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(patched(self, "_ours", []))
            for name, _ in inspect.getmembers_static(type(self._task), inspect.isfunction):
                if not (name.startswith("__") or hasattr(mjx_env.MjxEnv, name)):
                    steered = functools.partial(self._call, name, getattr(self._task, name))
                    stack.enter_context(patched_for_this_thread(self._task, name, steered))
            yield

    def _call(self, name: str, method: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        for argument in (*arguments, *keywords.values()):
            self._replace_in(argument)
        result = method(*arguments, **keywords)
        is_command = name.lstrip("_") == "sample_command" and getattr(result, "shape", None) == (
            self.size,
        )
        return self._replaced(result) if is_command else result

    def _replace_in(self, info: Any) -> None:
        if _has_command(info):
            info["command"] = self._replaced(info["command"])

    def _is_ours(self, command: jax.Array) -> bool:
        return any(command is one for one in self._ours)

    def _replaced(self, drawn: jax.Array) -> jax.Array:
        if self._held is not None and not self._is_ours(drawn):
            drawn = jnp.where(jnp.isnan(self._held), drawn, self._held)
        self._ours.append(drawn)
        return drawn

    def _reporting(self, state: State, command: jax.Array) -> State:
        report = {"command": command}
        if velocities := self._velocities(state.data):
            linear, angular = velocities
            report["linear_velocity_error"] = jnp.linalg.norm(command[:2] - linear[:2])
            report["angular_velocity_error"] = jnp.abs(command[2] - angular[2])
        return state.replace(info={**state.info, _REPORT: report})

    def _velocities(self, data: MjxData) -> list[jax.Array]:
        """Read the velocities that the task's reward does, or else those of its first free body."""
        for names in _VELOCITIES:
            if all(hasattr(self._task, name) for name in names):
                readers = [getattr(self._task, name) for name in names]
                if "frame" in inspect.signature(readers[0]).parameters:
                    frame = ["pelvis"]
                else:
                    frame = []
                return [read(data, *frame) for read in readers]
        if int(mujoco.mjtJoint.mjJNT_FREE) not in self._env.mj_model.jnt_type[:1].tolist():
            return []
        scalar, axis, velocity = data.qpos[3], -data.qpos[4:7], data.qvel[:3]
        turned = 2 * jnp.cross(axis, velocity)
        return [velocity + scalar * turned + jnp.cross(axis, turned), data.qvel[3:6]]


def _has_command(info: object) -> bool:
    return isinstance(info, dict) and getattr(info.get("command"), "shape", None) == (3,)
