"""Steps copies of a batch's envs through given actions, with no restarts."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from envcore.batching import require_memory
from envcore.errors import BatchTooLargeError, OptionError
from envcore.jax_batch.batch import JaxBatch
from envcore.jax_batch.dynamics import Outputs
from envcore.jax_batch.program import Carry, Program, program_for
from envcore.toolkit.aliases import AnyArray


class Trace(NamedTuple):
    """What each step gave. Every array has an axis of steps, and then one of envs."""

    outputs: Outputs
    reward: jax.Array
    terminated: jax.Array
    diverged: jax.Array


def require_room(batch: JaxBatch, steps: int, count: int, picture_bytes: int) -> None:
    """Refuse a rollout whose results cannot fit in memory."""
    outputs = jax.tree.leaves(batch.carry.worlds.outputs)
    each_step = 2 * sum(leaf.nbytes for leaf in outputs) // batch.num_envs + picture_bytes
    start = 4 * sum(leaf.nbytes for leaf in jax.tree.leaves(batch.carry)) // batch.num_envs
    try:
        require_memory(count, start + steps * (each_step + 8 * batch.task.action_size))
    except BatchTooLargeError:
        raise BatchTooLargeError(
            f"A rollout of {steps:,} steps for {count:,} envs or samples needs more memory than "
            "this machine has. Look fewer steps ahead, or try fewer at once."
        ) from None


def look_ahead(batch: JaxBatch, actions: AnyArray) -> Trace:
    """Take checked actions of shape (steps, envs, size). A batch of one is copied to each env."""
    steps, count = actions.shape[:2]
    carry = batch.carry._replace(last_pose={})
    if count != batch.num_envs:
        if carry.worlds.shared:
            raise OptionError(
                "Warp's buffers are sized for one batch. Put this state on a batch of "
                f"{count} with set_state, and call its rollout."
            )
        carry = jax.tree.map(lambda leaf: np.repeat(np.asarray(leaf), count, axis=0), carry)
    if batch.clips_actions:
        actions = actions.clip(-1, 1)
    program = program_for(batch.task, count, batch.device, False)
    trace: Trace = _compiled(program, steps)(carry, actions)[1]
    return trace


@functools.lru_cache(maxsize=16)
def _compiled(program: Program, steps: int) -> Callable[..., Any]:
    def once(carry: Carry, actions: jax.Array) -> tuple[Carry, Trace]:
        carry, reward, done, diverged = program.step(carry, actions)
        reward = jnp.where(diverged, 0, reward)
        return carry, Trace(carry.worlds.outputs, reward, done & ~diverged, diverged)

    def scan(carry: Carry, actions: jax.Array) -> tuple[None, Trace]:
        return None, jax.lax.scan(once, carry, actions)[1]

    shape = (steps, *program.dynamics.action_shape.shape)
    shapes = program.carry_shapes, jax.ShapeDtypeStruct(shape, jnp.float32)
    return program.compile(scan, shapes, f"a rollout of shape {shape[:2]}")
