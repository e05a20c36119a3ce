"""Registers a Python function with XLA's foreign function interface, on the CPU.

JAX's public way to call Python, `buffer_callback`, keeps a program out of its cache. The structures
here are the leading fields of those in `xla/ffi/api/c_api.h`, which jaxlib ships. Within a major
version of that header, XLA only adds fields at their ends.
"""

import ctypes
import functools
import operator
import re
import threading
import traceback
from collections.abc import Callable, Generator
from ctypes import POINTER, c_char, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

import jax
import numpy as np

from envcore.toolkit.aliases import NumpyArray

_METADATA, _INTERNAL_ERROR = 1, 13
_VERSION = (0, 3)  # of the header that they were read from
_DTYPES = {4: np.dtype(np.int32), 11: np.dtype(np.float32)}


def _structure(**fields: Any) -> Any:
    """Declare a structure that begins, as XLA's do, with its size and its first extension."""
    members = {"struct_size": c_size_t, "extension": c_void_p, **fields}
    return type("Structure", (ctypes.Structure,), {"_fields_": list(members.items())})


class _Extension(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("kind", c_int), ("next", c_void_p), ("data", c_void_p))


_Version = _structure(major=c_int, minor=c_int)


class _Metadata(ctypes.Structure):
    _fields_ = (("struct_size", c_size_t), ("version", _Version), ("traits", c_uint32))


_Buffer = _structure(dtype=c_int, data=c_void_p, rank=c_int64, dims=POINTER(c_int64))
_Buffers = _structure(count=c_int64, kinds=c_void_p, items=POINTER(POINTER(_Buffer)))
_Error = _structure(message=c_char_p, code=c_int)
_Api = _structure(
    version=_Version, internal=c_void_p, create_error=ctypes.CFUNCTYPE(c_void_p, POINTER(_Error))
)
_Call = _structure(
    api=POINTER(_Api), context=c_void_p, stage=c_int, arguments=_Buffers, results=_Buffers
)
_Memory: Any = c_char * 2**48  # a buffer of any size
_Handler = ctypes.CFUNCTYPE(c_void_p, POINTER(_Call))


_targets: list["_Target"] = []  # XLA holds only their addresses


@functools.cache
def register_target(name: str, function: Callable[..., None]) -> bool:
    """Make `jax.ffi.ffi_call(name, ...)` run a function, and tell whether this XLA allows it.

    It is given each argument and then each result, as NumPy views of XLA's memory.
    """
    try:
        header = Path(jax.ffi.include_dir(), "xla/ffi/api/c_api.h").read_bytes()
        if not re.search(rb"#define XLA_FFI_API_MAJOR %d\b" % _VERSION[0], header):
            return False
        _targets.append(target := _Target(function))
        jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(target.handler), platform="cpu")
    except (OSError, RuntimeError):  # it has no header, or no longer takes our version
        return False
    return target.xla_major == _VERSION[0]


class _Target:
    """Answers XLA's calls. The first, as it is registered, asks for our version and gives XLA's."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.xla_major: int | None = None
        self._function = function
        self.handler = _Handler(_Resumer(self._answers))

    def _answers(self) -> Generator[int | None, Any, None]:
        """Take each call, and yield the address of its error, if any."""
        answer = None
        while True:
            try:
                while True:
                    pointer = yield answer
                    answer = None
                    self._handle(pointer.contents)
            except GeneratorExit:
                return
            except BaseException:
                text = traceback.format_exc().encode(errors="replace")
                failure = _Error(ctypes.sizeof(_Error), None, text, _INTERNAL_ERROR)
                answer = self._api.create_error(failure)

    def _handle(self, call: Any) -> None:
        if call.extension and _Extension.from_address(call.extension).kind == _METADATA:
            self._api = call.api.contents
            self.xla_major = self._api.version.major
            wanted = _Metadata.from_address(_Extension.from_address(call.extension).data)
            wanted.version.major, wanted.version.minor, wanted.traits = *_VERSION, 0
        else:
            self._function(*_views(call.arguments), *_views(call.results))


class _Resumer(threading.local):
    """Sends what it is called with to its thread's generator, with no function of Python's between.

    A signal's handler may raise before a function's first line. `ctypes` would lose that error,
    and give XLA a wild address. A generator wakes inside its own `try`.
    """

    def __init__(self, start: Callable[[], Generator[int | None, Any, None]]) -> None:
        self.send = start().send
        self.send(None)

    __call__ = property(operator.attrgetter("send"))


def _views(buffers: Any) -> list[NumpyArray]:
    return [
        np.ndarray(one.dims[: one.rank], _DTYPES[one.dtype], _Memory.from_address(one.data))
        for one in (pointer.contents for pointer in buffers.items[: buffers.count])
    ]
