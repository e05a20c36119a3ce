"""How this package's kernels are compiled and cached."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

from envcore_pusht.engines.linking import WholeProgram, register_part

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math: the solver must round exactly as Chipmunk does. No reference counts: kernels
# allocate nothing, and counting would cost more than the arithmetic.
_FLAGS: dict[str, Any] = {"nopython": True, "error_model": "numpy", "_nrt": False}


def _source_digest() -> str:
    digest = hashlib.sha256()
    engines = Path(__file__).parent
    shared = [
        engines / name
        for name in (
            "jit.py",
            "linking.py",
            "wide.py",
            "scene.py",
            "../task/options.py",
            "../task/world.py",
            "../task/shapes.py",
        )
    ]
    for path in (*shared, *sorted(engines.glob("compiled/*.py"))):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:8]


_DIGEST = _source_digest()


class _MendingCache(FunctionCache):  # type: ignore[misc]
    """A cache that cannot be read or written costs a compilation, and no more."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a cut or empty file raises any of a dozen types
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)


def inner(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    register_part(function, _FLAGS)
    return function


def inlined(function: Function) -> Function:
    """The same, for the hot path. Inlining everything would double the time to compile."""
    register_part(function, {**_FLAGS, "forceinline": True})
    return function


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and cache it on disk."""
    # Numba notices a change to the kernel's own file only, not to what it calls or reads.
    function.__qualname__ += f"_{_DIGEST}"
    compiled = numba.jit(nogil=True, no_cfunc_wrapper=True, pipeline_class=WholeProgram, **_FLAGS)(
        function
    )
    with contextlib.suppress(RuntimeError):  # neither the install nor the user's cache is writable
        compiled._cache = _MendingCache(function)
    return cast(Function, compiled)
