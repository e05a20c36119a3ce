"""How this package's kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from envcore_pusht.engines.kernel_cache import KernelCache
from envcore_pusht.engines.linking import WholeProgram, register_part

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math: the solver must round exactly as Chipmunk does. No reference counts: kernels
# allocate nothing, and counting would cost more than the arithmetic.
_FLAGS: dict[str, Any] = {"nopython": True, "error_model": "numpy", "_nrt": False}


def inner(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    register_part(function, {**_FLAGS, "forceinline": False})  # or it would follow its caller
    return function


def inlined(function: Function) -> Function:
    """The same, for the hot path. Inlining everything would double the time to compile."""
    register_part(function, {**_FLAGS, "forceinline": True})
    return function


def apart(function: Function) -> Function:
    """The same, for long or rare code. LLVM would optimise it again in each caller up the chain."""
    register_part(function, {**_FLAGS, "forceinline": False}, is_apart=True)
    return function


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    compile_ = numba.jit(nogil=True, no_cfunc_wrapper=True, pipeline_class=WholeProgram, **_FLAGS)
    compiled = compile_(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def for_types_of(compiled: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel that skips Numba's look at its arguments, which must have these ones' types."""
    entry_point: Callable[..., Any] = compiled.compile(tuple(map(numba.typeof, arguments)))
    return entry_point
