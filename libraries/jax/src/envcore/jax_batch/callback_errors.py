"""Lets any exception pass through a program that calls back into Python.

JAX keeps only the text of what a callback raised, and raises an error of its own instead. A signal
handler may run inside a callback too, even before its first line.
"""

import contextlib
import functools
import inspect
import signal
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import ParamSpec

Arguments = ParamSpec("Arguments")

_SIGNALS = sorted(map(int, signal.valid_signals()))
# The C functions give no enums, and are ten times as quick as the public ones.
_get_handler = getattr(signal, "_signal", signal).getsignal
_set_handler = getattr(signal, "_signal", signal).signal
_raised: dict[str, BaseException] = {}


def keeping_errors(callback: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Wrap a host callback, so that a batch's `step` or `reset` raises what it raises.

    Args:
        callback: One that writes its results into buffers, as `buffer_callback` takes.
    """

    @functools.wraps(callback)
    def wrapped(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> None:
        try:
            callback(*arguments, **keywords)
        except BaseException as error:
            label = f"callback error {uuid.uuid4()}"
            _raised[label] = error
            raise RuntimeError(label) from error

    return wrapped


@contextlib.contextmanager
def original_errors() -> Iterator[None]:
    """Run a program in this block, and raise what its callbacks or a signal's handler raised.

    Python's signal handlers wait until the block ends, Ctrl-C's too.
    """
    arrived: list[int] = []
    handlers = _own_handlers()
    try:
        for number in handlers:
            _set_handler(number, lambda number, frame: arrived.append(number))
        yield
    except (ValueError, RuntimeError) as error:
        for label in list(_raised):
            if label in str(error):
                original = _raised.pop(label)
                raise original from original.__cause__
        raise
    finally:
        if handlers:
            _restore(handlers, arrived)


def _own_handlers() -> dict[int, Callable[..., object]]:
    """Find the handlers that are Python's, if this is the thread that runs them."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    return {
        number: handler
        for number, handler in zip(_SIGNALS, map(_get_handler, _SIGNALS), strict=True)
        if handler and callable(handler)
    }


def _restore(handlers: dict[int, Callable[..., object]], arrived: list[int]) -> None:
    """Put every handler back, and then run those whose signals came, even if one raises."""
    with contextlib.ExitStack() as stack:
        stack.callback(_run_handlers, handlers, arrived)
        for number, handler in handlers.items():
            stack.callback(_set_handler, number, handler)


def _run_handlers(handlers: dict[int, Callable[..., object]], arrived: list[int]) -> None:
    with contextlib.ExitStack() as stack:
        for number in reversed(arrived):
            stack.callback(handlers[number], number, inspect.currentframe())
