"""Calls Python from a compiled program, in a way that leaves the program fit for JAX's cache.

JAX caches no program that holds one of its own callbacks. So a program calls one target of XLA's
foreign function interface, and passes it the numbers of a task and of one of its functions. In a
batch, the task's number is an argument. Tasks that differ only in what their functions do,
such as the cells of a sweep over a mass, therefore have one program.
"""

import contextlib
import functools
import itertools
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from envcore.jax_batch.callback_errors import keeping_errors
from envcore.jax_batch.foreign_target import register_target
from envcore.toolkit.aliases import NumpyArray
from envcore.toolkit.patching import patched

RowFunction: TypeAlias = Callable[[NumpyArray, NumpyArray], None]

_TARGET = "envcore_host_call"
_NUMBERS = itertools.count()
_BY_NUMBER: weakref.WeakValueDictionary[int, "HostCalls"] = weakref.WeakValueDictionary()
_CALLED_BY_USERS: set["HostCalls"] = set()  # nothing tells when such a program is dropped
_TRACE = jax.make_user_context()  # `jax.jit` traces anew for each value of this


class HostCalls:
    """The Python functions that one task's `reset` and `step` call.

    Args:
        is_on_cpu: Whether the task's programs run there.
        has_own_jits: Whether its code may make such a call inside a jitted function of its own.
    """

    def __init__(self, is_on_cpu: bool = True, has_own_jits: bool = True) -> None:
        self.number = next(_NUMBERS)
        self._is_on_cpu, self._has_own_jits = is_on_cpu, has_own_jits
        self._functions: list[RowFunction] = []
        self._traced_number: jax.Array | None = None
        _BY_NUMBER[self.number] = self

    def call(self, function: RowFunction, row: jax.Array, width: int) -> jax.Array:
        """Trace a call for one env. Under `vmap`, one call serves the whole batch.

        Args:
            function: `function(rows, out)` fills `out`. Both are float32, with a row per env. Give
                an equal one for each call that does the same.
            row: This env's float32 numbers.
            width: How many it gets back.
        """
        shape = jax.ShapeDtypeStruct((width,), jnp.float32)
        called: Callable[..., jax.Array]
        if not self._is_on_cpu:
            returning = functools.partial(_returning, function, width)
            called = functools.partial(
                jax.pure_callback, returning, shape, vmap_method="broadcast_all"
            )
        elif not register_target(_TARGET, _dispatch):
            filling = keeping_errors(lambda context, out, rows: _fill(function, rows, out))
            called = buffer_callback(filling, shape, vmap_method="broadcast_all")
        else:
            if function not in self._functions:
                self._functions.append(function)
            if is_users := self._traced_number is None:
                _CALLED_BY_USERS.add(self)
            number = self.number if self._traced_number is None else self._traced_number
            address = jnp.stack([number, self._functions.index(function)], dtype="int32")
            # JAX waits at exit for a program that has a side effect. A batch waits for its own.
            target = jax.ffi.ffi_call(
                _TARGET, shape, vmap_method="broadcast_all", has_side_effect=is_users
            )
            called = functools.partial(target, address)
        return called(row)

    @contextlib.contextmanager
    def addressed_by(self, number: jax.Array) -> Iterator[None]:
        """Trace calls for a program that has this task's `number` as an argument."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(patched(self, "_traced_number", number))
            if self._has_own_jits:  # their cached traces would hold an earlier trace's number
                stack.enter_context(_TRACE(object()))
            yield


@keeping_errors
def _dispatch(address: NumpyArray, rows: NumpyArray, out: NumpyArray) -> None:
    if out.size:
        number, index = address.reshape(-1, 2)[0].tolist()
        _fill(_BY_NUMBER[number]._functions[index], rows, out)


def _fill(function: RowFunction, rows: Any, out: Any) -> None:
    given, results = np.asarray(rows), np.asarray(out)
    function(given.reshape(-1, given.shape[-1]), results.reshape(-1, results.shape[-1]))


def _returning(function: RowFunction, width: int, rows: Any) -> NumpyArray:
    out = np.empty((*rows.shape[:-1], width), np.float32)
    _fill(function, rows, out)
    return out
