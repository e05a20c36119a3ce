"""Compiles a program, and keeps one that calls back into Python on JAX's fast path."""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax

from envcore.jax_batch.callback_errors import original_errors
from envcore.jax_batch.inline_programs import loading_inline
from envcore.jax_batch.task import Device

# Otherwise XLA hands the callbacks from thread to thread, which costs more than it gains.
_ON_ONE_THREAD = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}


@dataclass(frozen=True)
class _Program:
    """A lowered program, which equals any other that has its text and its arguments."""

    digest: bytes
    structure: str
    device: Device
    note: str = field(compare=False)
    unspent: list[Any] = field(compare=False)  # the lowered program, until it is compiled


def compile_for_quick_calls(
    lowered: Any, note: str, device: Device, has_host_calls: bool
) -> Callable[..., Any]:
    """Compile a function, and print a note, unless this process has compiled the same before.

    JAX would launch a program with callbacks from Python, at a millisecond a call, so that it can
    wait for it at exit. A callback that outlives the interpreter aborts the process, so we wait for
    each call instead.
    """
    if _has_jaxs_callbacks(lowered):
        compiled = _compiled_for_callbacks(lowered, note)
    elif has_host_calls:
        digest = hashlib.sha256(lowered.as_text().encode()).digest()
        structure = f"{lowered.in_tree} {lowered.out_tree}"
        compiled = _compiled_once(_Program(digest, structure, device, note, [lowered]))
    else:
        print(note, file=sys.stderr, flush=True)
        return lowered.compile()  # type: ignore[no-any-return]

    def call(*arguments: Any) -> Any:
        with original_errors():
            carry, result = compiled(*arguments)
            result.diverged.block_until_ready()
        return carry, result

    return call


@functools.lru_cache(maxsize=16)
def _compiled_once(program: _Program) -> Any:
    with loading_inline():
        return _compiled_for_callbacks(program.unspent.pop(), program.note)


def _compiled_for_callbacks(lowered: Any, note: str) -> Any:
    print(note, file=sys.stderr, flush=True)
    try:
        compiled = lowered.compile(_ON_ONE_THREAD)
    except jax.errors.JaxRuntimeError:  # this XLA does not know the option
        compiled = lowered.compile()
    with contextlib.suppress(AttributeError):  # without these private names it is only slower
        compiled._executable.unsafe_call.has_host_callbacks = False
    return compiled


def _has_jaxs_callbacks(lowered: Any) -> bool:
    try:
        return bool(lowered._lowering.compile_args["host_callbacks"])
    except (AttributeError, KeyError):
        return "callback" in lowered.as_text()  # slower, since it prints the whole program
