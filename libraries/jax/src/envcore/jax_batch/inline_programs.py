"""Has XLA run a program on the thread that calls it, as it does one with callbacks of JAX's.

Handing a program to another thread costs a quarter of a millisecond a call. So it is loaded with a
callback that it never calls, which JAX's cache is not told of. Without these private names of
JAX's, it is only slower.
"""

import contextlib
import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

from envcore.toolkit.patching import patched


@contextlib.contextmanager
def loading_inline() -> Iterator[None]:
    """Compile a program in this block, or read it from the cache."""
    with contextlib.ExitStack() as stack:
        for module, name, replacement in (
            ("compiler", "backend_compile_and_load", _compiling),
            ("compilation_cache", "get_executable_and_time", _reading),
        ):
            with contextlib.suppress(ImportError, AttributeError):
                owner = importlib.import_module(f"jax._src.{module}")
                own = functools.partial(replacement, getattr(owner, name))
                stack.enter_context(patched(owner, name, own))
        yield


def _never_called() -> None:
    raise AssertionError


def _compiling(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    if not keywords and len(arguments) == 5 and not arguments[-1]:  # the last are the callbacks
        arguments = (*arguments[:-1], [_never_called])
    return original(*arguments, **keywords)


def _reading(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    given = (_Client(one) if hasattr(one, "deserialize_executable") else one for one in arguments)
    return original(*given, **keywords)


class _Client:
    """A client of XLA's that adds the callback to what it loads."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def deserialize_executable(self, *arguments: Any, **keywords: Any) -> Any:
        with contextlib.suppress(TypeError):
            return self._client.deserialize_executable(*arguments, [_never_called], **keywords)
        return self._client.deserialize_executable(*arguments, **keywords)
