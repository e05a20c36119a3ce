"""The one compiled function behind every `reset` and `step` of a batch.

Each env may hold a spare start. When an env that has none must restart, a group of envs gets new
spares: a reset is paid for about once per episode, and always in a batch large enough to be cheap.
A start depends only on its env's seed and episode number, not on when it was computed. One that is
not finite is drawn again.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import SingleDeviceSharding
from jax.typing import ArrayLike

from envcore.jax_batch.dynamics import KEY, BatchState, Conditions, Dynamics, zeros
from envcore.jax_batch.quick_calls import compile_for_quick_calls
from envcore.jax_batch.task import Device, JaxTask, Observation, Params, Pose
from envcore.jax_batch.unrolled_random import lower_with_unrolled_random
from envcore.toolkit.lazy import collector_paused
from envcore.toolkit.patching import patched

START_ATTEMPTS = 8
NO_LIMIT = int(np.iinfo(np.int32).max)
_GROUPS, _LEAST_GROUP = 8, 16
_LATER_EPISODES = np.uint32(2**31)  # keeps folded keys apart from those that `split` gives


class Carry(NamedTuple):
    """What a batch keeps between calls. Each array has a row per env.

    `bad_starts` counts the latest starts in a row that were not finite. `last_pose` is from before
    the latest call's restarts; it is empty unless the program was asked to keep it. A row of
    `held_commands` is NaN where the task draws its own; it is `None` for a task with no joystick.
    """

    worlds: BatchState
    spares: BatchState
    has_spare: jax.Array
    params: Params
    keys: jax.Array
    starts_drawn: jax.Array
    bad_starts: jax.Array
    steps: jax.Array
    ended: jax.Array
    last_pose: Pose
    held_commands: jax.Array | None


class Command(NamedTuple):
    """The settings of one call, passed as arrays so that changing one never compiles again."""

    is_step: jax.Array | bool
    next_step: jax.Array
    same_step: jax.Array
    fresh_starts: jax.Array
    limit: jax.Array
    clips: jax.Array
    reset: jax.Array
    reseed: jax.Array
    keys: jax.Array
    first_steps: jax.Array


class Result(NamedTuple):
    """What a step or reset gives, still on its device.

    `last_obs` and `last_metrics` are from before any restart. Metrics have a row per name and a
    column per env; all else has a row per env.
    """

    obs: Observation
    metrics: jax.Array
    last_obs: Observation
    last_metrics: jax.Array
    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    diverged: jax.Array


Stepped: TypeAlias = tuple[Carry, jax.Array, jax.Array, jax.Array]  # reward, done, diverged
Tree = TypeVar("Tree")


def _shape(shape: tuple[int, ...], dtype: object) -> Any:
    """Describe an array, for compiling a program before the array exists."""
    return jax.ShapeDtypeStruct(shape, dtype)


def _choose(mask: jax.Array, chosen: Tree, others: Tree) -> Tree:
    """Take each env's row from `chosen` where the mask is true, and else from `others`."""

    def choose(a: jax.Array, b: jax.Array) -> jax.Array:
        return jnp.where(mask.reshape(-1, *[1] * (b.ndim - 1)), a, b)

    merged: Tree = jax.tree.map(choose, chosen, others)
    return merged


def _are_finite(tree: object) -> jax.Array:
    rows = [jnp.isfinite(leaf).all(tuple(range(1, leaf.ndim))) for leaf in jax.tree.leaves(tree)]
    return functools.reduce(jnp.logical_and, rows)


class Program:
    """The reset and step of one task, for one batch size on one device.

    `shows_info` keeps the task's `lasting_info` even where no step reads it.
    """

    def __init__(
        self,
        task: JaxTask,
        num_envs: int,
        device: Device,
        keeps_last_pose: bool,
        shows_info: bool = False,
    ) -> None:
        self._task, self._count, self._device = task, num_envs, device
        self._task_number: jax.Array | None = None  # while a function is traced for `compile`
        groups = _GROUPS if task.ends_early else 1
        self._group = min(num_envs, max(num_envs // groups, _LEAST_GROUP))
        with jax.default_device(device), collector_paused():
            self.dynamics = Dynamics(task, num_envs, shows_info)
        flags, counts = (_shape((num_envs,), dtype) for dtype in (bool, jnp.int32))
        keys = _shape((num_envs, *KEY.shape), KEY.dtype)
        flag, count = _shape((), bool), _shape((), jnp.int32)
        worlds, params = self.dynamics.shapes, self.dynamics.param_shapes
        last_pose = worlds.outputs.pose if keeps_last_pose else {}
        self.carry_shapes = Carry(
            worlds,
            worlds,
            flags,
            params,
            keys,
            counts,
            counts,
            counts,
            flags,
            last_pose,
            self.dynamics.command_shape,
        )
        self._command_shapes = Command(
            flag, flag, flag, flag, count, flag, flags, flags, keys, counts
        )

    @functools.cached_property
    def run(self) -> Callable[[Carry, ArrayLike, Command], tuple[Carry, Result]]:
        """The compiled `run(carry, actions, command)`, which returns a new carry and a result."""
        shapes = self.carry_shapes, self.dynamics.action_shape, self._command_shapes
        return self.compile(self.call, shapes, f"{self._count} env(s)", donate_argnums=0)

    def compile(
        self, function: Callable[..., Any], shapes: tuple[Any, ...], what: str, **options: Any
    ) -> Callable[..., Any]:
        """Compile a function of this task for its device, and tell the user `what` it is for."""
        note = f"Compiling {self._task.name} for {what}. {self._task.compile_note}"
        calls = self._task.host_calls
        number = jax.device_put(calls and np.int32(calls.number), self._device)

        def numbered(carry: Carry, *arguments: Any) -> Any:
            with patched(self, "_task_number", arguments[-1]):
                return function(carry, *arguments[:-1])

        place = SingleDeviceSharding(self._device)
        jitted = jax.jit(numbered, in_shardings=place, out_shardings=place, **options)
        with jax.default_device(self._device), collector_paused():
            traced = jitted.trace(*shapes, number)
            unrolls = self._task.unroll_random
            lowered = lower_with_unrolled_random(traced) if unrolls else traced.lower()
            compiled = compile_for_quick_calls(lowered, note, self._device, bool(calls))
        return lambda *arguments: compiled(*arguments, number)

    def _conditions(self, carry: Carry) -> Conditions:
        number = self._task_number
        numbers = None if number is None else jnp.full(self._count, number)
        return Conditions(carry.params, carry.held_commands, numbers)

    def call(self, carry: Carry, actions: jax.Array, command: Command) -> tuple[Carry, Result]:
        """Step or reset, as a pure function. A `command.is_step` that is a `bool` compiles less."""
        awaited = command.is_step & command.next_step & carry.ended
        if isinstance(is_step := command.is_step, bool):
            branch = self.step if is_step else self._prepare_reset
            carry, reward, done, diverged = branch(carry, actions, command)
        else:
            carry, reward, done, diverged = jax.lax.cond(
                is_step, self.step, self._prepare_reset, carry, actions, command
            )
        counts = command.is_step & ~awaited
        diverged &= counts
        terminated = counts & done & ~diverged
        truncated = diverged | (counts & (carry.steps >= command.limit))
        ended = jnp.where(command.is_step, terminated | truncated, carry.ended)
        last = carry.worlds.outputs
        restart = command.reset | awaited | (command.is_step & command.same_step & ended)
        last_pose = {name: last.pose[name] for name in carry.last_pose}
        carry = jax.lax.cond(  # most steps restart no env
            restart.any(),
            lambda carry: self._restart(carry, restart, command),
            lambda carry: carry,
            carry._replace(ended=ended, last_pose=last_pose),
        )
        outputs, reward = carry.worlds.outputs, jnp.where(counts & ~diverged, reward, 0)
        diverged |= restart & (carry.bad_starts == START_ATTEMPTS)
        return carry, Result(
            outputs.obs,
            outputs.metrics.T,
            last.obs,
            last.metrics.T,
            reward,
            terminated,
            truncated,
            diverged,
        )

    def step(self, carry: Carry, actions: jax.Array, command: Command | None = None) -> Stepped:
        """Step every env. One that diverges keeps the outputs of the step before."""
        if command is not None:
            actions = jnp.where(command.clips, actions.clip(-1, 1), actions)
        conditions = self._conditions(carry)
        worlds, reward, done = self.dynamics.advance(carry.worlds, actions, conditions, carry.steps)
        diverged = ~_are_finite((worlds.outputs.obs, worlds.outputs.pose, reward))
        worlds = worlds._replace(outputs=_choose(diverged, carry.worlds.outputs, worlds.outputs))
        return carry._replace(worlds=worlds, steps=carry.steps + 1), reward, done, diverged

    def _prepare_reset(self, carry: Carry, actions: jax.Array, command: Command) -> Stepped:
        """Take the new seeds, and drop the spare starts that came from the old ones."""
        stale = command.reseed | (command.reset & jnp.logical_not(command.fresh_starts))
        carry = carry._replace(
            has_spare=carry.has_spare & ~stale,
            params=_choose(command.reseed, self._task.randomize(command.keys), carry.params),
            keys=_choose(command.reseed, command.keys, carry.keys),
            starts_drawn=jnp.where(command.reseed, 0, carry.starts_drawn),
            bad_starts=jnp.where(command.reseed, 0, carry.bad_starts),
        )
        none = jnp.zeros(self._count, bool)
        return carry, jnp.zeros(self._count, jnp.float32), none, none

    def _restart(self, carry: Carry, restart: jax.Array, command: Command) -> Carry:
        """Replace the marked envs by their spare starts, drawing spares where needed."""
        spares, has_spare, starts_drawn, bad_starts = jax.lax.while_loop(
            lambda stock: (restart & ~stock[1]).any(),
            lambda stock: self._restock(carry, restart, *stock),
            (carry.spares, carry.has_spare, carry.starts_drawn, carry.bad_starts),
        )
        worlds = carry.worlds
        # Stock autoreset puts back the physics and the observation, and keeps the info.
        forget = restart & (command.fresh_starts | command.reset)
        info = _choose(forget, spares.info, worlds.info)
        for index in self.dynamics.lasting_leaves & info.keys():
            info[index] = _choose(command.reseed, spares.info[index], worlds.info[index])
        worlds = BatchState(
            _choose(restart, spares.physics, worlds.physics),
            info,
            jax.tree.map(
                functools.partial(jnp.where, command.reset.all()), spares.shared, worlds.shared
            ),
            _choose(restart, spares.outputs, worlds.outputs),
        )
        return carry._replace(
            worlds=worlds,
            spares=spares,
            has_spare=has_spare & ~(restart & command.fresh_starts),
            starts_drawn=starts_drawn,
            bad_starts=bad_starts,
            steps=jnp.where(restart, command.first_steps, carry.steps),
            ended=carry.ended & ~restart,
        )

    def _restock(
        self,
        carry: Carry,
        restart: jax.Array,
        spares: BatchState,
        has_spare: jax.Array,
        drawn: jax.Array,
        bad_starts: jax.Array,
    ) -> tuple[BatchState, jax.Array, jax.Array, jax.Array]:
        """Draw spare starts for one group: envs that need one now, then those near their limit."""
        urgency = jnp.where(has_spare, -1, jnp.where(restart, np.iinfo(np.int32).max, carry.steps))
        rows = jax.lax.top_k(urgency, self._group)[1]
        later = jax.vmap(jax.random.fold_in)(
            carry.keys[rows], drawn[rows].astype(jnp.uint32) + _LATER_EPISODES
        )
        keys = _choose(drawn[rows] == 0, carry.keys[rows], later)
        conditions = self._conditions(carry)
        new = self.dynamics.start(keys, jax.tree.map(lambda leaf: leaf[rows], conditions))
        targets = jnp.where(has_spare[rows], self._count, rows)  # out of range: dropped
        is_sound = _are_finite((new.outputs.obs, new.outputs.pose))
        failures = jnp.where(is_sound, 0, bad_starts[rows] % START_ATTEMPTS + 1)
        # After the last attempt the start is kept, so that the loop ends, and it shows zeros.
        new = new._replace(outputs=_choose(is_sound, new.outputs, zeros(new.outputs)))

        def put(old: jax.Array, fresh: jax.Array) -> jax.Array:
            return old.at[targets].set(fresh.astype(old.dtype), mode="drop")

        stocked = jax.tree.map(put, spares._replace(shared={}), new._replace(shared={}))
        return (
            stocked._replace(shared=new.shared),
            put(has_spare, is_sound | (failures == START_ATTEMPTS)),
            drawn.at[targets].add(1, mode="drop"),
            put(bad_starts, failures),
        )


program_for = functools.lru_cache(maxsize=16)(Program)
