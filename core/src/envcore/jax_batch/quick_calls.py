"""Keeps a program that calls back into Python on JAX's fast path."""

from collections.abc import Callable
from typing import Any

import jax


def quickly_called(compiled: Any) -> Callable[..., Any]:
    """JAX would launch it from Python, at a millisecond a call, so as to wait for it at exit.

    A callback that outlives the interpreter aborts the process, so each call is awaited instead.
    """
    launcher = compiled._executable.unsafe_call
    if not launcher.has_host_callbacks:
        return compiled  # type: ignore[no-any-return]
    launcher.has_host_callbacks = False

    def call(*arguments: Any) -> Any:
        try:
            carry, result = compiled(*arguments)
            _await(result.diverged)
        except (ValueError, RuntimeError) as error:
            # JAX keeps only the text of what a callback raised.
            if "\nKeyboardInterrupt" in str(error):
                raise KeyboardInterrupt from None
            raise
        return carry, result

    return call


def _await(array: jax.Array) -> None:
    try:
        array.block_until_ready()
    except KeyboardInterrupt:
        array.block_until_ready()
        raise
