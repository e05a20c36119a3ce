"""The decorators that compile this package's kernels with Numba.

On the Numba that `linking` was written for, a kernel and its callees are compiled as one program.
On any other, Numba's public `njit` compiles them: more slowly, and with the same numbers.
"""

import contextlib
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from envcore import SetupError
from envcore_pusht.engines.kernel_cache import cached_kernel

if numba.config.DISABLE_JIT:
    raise SetupError(
        "Push-T cannot run under NUMBA_DISABLE_JIT=1: its kernels use vector types that plain "
        "Python does not have. Unset that variable."
    )

Function = TypeVar("Function", bound=Callable[..., Any])

_NUMBA_FOR_LINKING = "0.68."


def _import_linking() -> ModuleType | None:
    """Import `linking`, unless this Numba is another version or lacks a name that it needs."""
    if numba.__version__.startswith(_NUMBA_FOR_LINKING):
        with contextlib.suppress(ImportError, AttributeError):
            return importlib.import_module("envcore_pusht.engines.linking")
    return None


def _flags() -> dict[str, Any]:
    """Choose Numba's options. There is no fast-math: the solver must round as Chipmunk does."""
    flags: dict[str, Any] = {"error_model": "numpy"}
    with contextlib.suppress(ImportError, AttributeError):
        from numba.core.registry import cpu_target

        # Kernels allocate nothing, and counting references would cost more than the arithmetic.
        if hasattr(cpu_target.options, "_nrt"):
            flags["_nrt"] = False
    return flags


_linking, _FLAGS = _import_linking(), _flags()


def _let_kernels_call(function: Function, inline: bool, is_apart: bool = False) -> Function:
    # `forceinline` is always given, because a function would otherwise follow its caller.
    if _linking:
        options = {**_FLAGS, "nopython": True, "forceinline": inline}
        _linking.register_part(function, options, is_apart)
    else:
        register_jitable(**_FLAGS, forceinline=inline)(function)
    return function


def inner(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _let_kernels_call(function, inline=False)


def inlined(function: Function) -> Function:
    """Compile a function into each kernel that calls it.

    Keep this for the hot path: inlining everything would double the time to compile.
    """
    return _let_kernels_call(function, inline=True)


def apart(function: Function) -> Function:
    """Compile a long or rarely run function that kernels call, and keep it out of line.

    Otherwise LLVM would optimise it again in each caller up the chain.
    """
    return _let_kernels_call(function, inline=False, is_apart=True)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk. It releases the GIL."""
    options = {**_FLAGS, "nogil": True}
    if _linking:
        options |= {"no_cfunc_wrapper": True, "pipeline_class": _linking.WholeProgram}
    return cast(Function, cached_kernel(function, options))


def for_types_of(compiled: Any, *arguments: Any) -> Callable[..., Any]:
    """Return a kernel's code for the types of these arguments.

    Calling it skips Numba's check of each argument, so it must be given those very types.
    """
    entry_point: Callable[..., Any] = compiled.compile(tuple(map(numba.typeof, arguments)))
    return entry_point
