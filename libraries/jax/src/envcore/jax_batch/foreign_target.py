"""Registers a Python function with XLA's foreign function interface, on the CPU.

The structures are the leading fields of those in `xla/ffi/api/c_api.h`, which jaxlib ships. XLA
only ever adds fields at their ends.
"""

import ctypes
import functools
from collections.abc import Callable
from ctypes import POINTER, c_char, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_void_p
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


@functools.cache  # which also keeps the handler alive
def register_target(name: str, function: Callable[..., None]) -> object:
    """Make `jax.ffi.ffi_call(name, ...)` run a function.

    It is given each argument and then each result, as NumPy views of XLA's memory.
    No signal handler may raise while it runs: `ctypes` would lose that error.
    """

    def handle(pointer: Any) -> int | None:
        call = pointer.contents
        if call.extension and _Extension.from_address(call.extension).kind == _METADATA:
            wanted = _Metadata.from_address(_Extension.from_address(call.extension).data)
            wanted.version.major, wanted.version.minor, wanted.traits = *_VERSION, 0
            return None
        try:
            function(*_views(call.arguments), *_views(call.results))
        except BaseException as error:
            failure = _Error(ctypes.sizeof(_Error), None, str(error).encode(), _INTERNAL_ERROR)
            return call.api.contents.create_error(failure)  # type: ignore[no-any-return]
        return None

    handler = _Handler(handle)
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu")
    return handler


def _views(buffers: Any) -> list[NumpyArray]:
    return [
        np.ndarray(one.dims[: one.rank], _DTYPES[one.dtype], _Memory.from_address(one.data))
        for one in (pointer.contents for pointer in buffers.items[: buffers.count])
    ]
