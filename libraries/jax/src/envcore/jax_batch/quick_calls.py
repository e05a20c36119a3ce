"""Keeps a program that calls back into Python on JAX's fast path."""

import contextlib
from collections.abc import Callable
from typing import Any

import jax

from envcore.jax_batch.callback_errors import original_errors

# Otherwise XLA hands the callbacks from thread to thread, which costs more than it gains.
_ON_ONE_THREAD = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}


def compile_for_quick_calls(lowered: Any) -> Callable[..., Any]:
    """Compile a function so that its host callbacks keep JAX's fast dispatch.

    JAX would launch such a program from Python, at a millisecond a call, so that it can wait for it
    at exit. A callback that outlives the interpreter aborts the process, so we wait for each call
    instead.
    """
    if not _has_host_callbacks(lowered):
        return lowered.compile()  # type: ignore[no-any-return]
    try:
        compiled = lowered.compile(_ON_ONE_THREAD)
    except jax.errors.JaxRuntimeError:  # this XLA does not know the option
        compiled = lowered.compile()
    with contextlib.suppress(AttributeError):  # without these private names it is only slower
        compiled._executable.unsafe_call.has_host_callbacks = False

    def call(*arguments: Any) -> Any:
        with original_errors():
            carry, result = compiled(*arguments)
            _await(result.diverged)
        return carry, result

    return call


def _has_host_callbacks(lowered: Any) -> bool:
    try:
        return bool(lowered._lowering.compile_args["host_callbacks"])
    except (AttributeError, KeyError):
        return "callback" in lowered.as_text()  # slower, since it prints the whole program


def _await(array: jax.Array) -> None:
    """Wait for an array. Ctrl-C is raised only once the running program has ended."""
    try:
        array.block_until_ready()
    except KeyboardInterrupt:
        array.block_until_ready()
        raise
