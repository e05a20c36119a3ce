"""Sends values between two Pythons: their structure as JSON on a socket, and arrays in memory.

Nothing is pickled. The two sides take turns, so one stretch of shared memory serves both ways.
"""

from __future__ import annotations

import json
import mmap
import os
import socket
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

WORKING = "working"  # a message that says only that its sender has not hung
_HEADER = struct.Struct("<QQ")  # the bytes of the JSON, and of the memory that it refers to
_PLAIN = (type(None), bool, int, float, str)
_ALIGNMENT = 64
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}


class UnsendableError(TypeError):
    """A value is of no type that both sides know."""


class Wire:
    """One end of a connection. With `is_lenient`, an object of an unknown type goes as its repr."""

    def __init__(self, connection: socket.socket, memory: int, is_lenient: bool = False) -> None:
        self._connection, self._memory, self._is_lenient = connection, memory, is_lenient
        self._bytes: Any = np.empty(0, np.uint8)
        self._used = 0

    def send(self, value: Any, timeout: float | None = None) -> None:
        """Send a value. Its arrays may be changed as soon as this returns."""
        self._used = 0
        text = json.dumps(self._packed(value), separators=(",", ":")).encode()
        self._connection.settimeout(timeout)
        self._connection.sendall(_HEADER.pack(len(text), self._used) + text)

    def receive(self, timeout: float | None = None) -> Any:
        """Wait for a value. Raises `EOFError` if the other side has gone."""
        self._connection.settimeout(timeout)
        length, used = _HEADER.unpack(self._read(_HEADER.size))
        self._make_room(used)
        return json.loads(self._read(length), object_hook=self._unpacked)

    def close(self) -> None:
        """Free the socket and the memory."""
        self._connection.close()
        self._bytes = np.empty(0, np.uint8)
        os.close(self._memory)

    def _read(self, count: int) -> bytearray:
        data = bytearray()
        while len(data) < count:
            chunk = self._connection.recv(count - len(data))
            if not chunk:
                raise EOFError
            data += chunk
        return data

    def _make_room(self, size: int) -> None:
        if size > len(self._bytes):
            if size > os.fstat(self._memory).st_size:
                os.ftruncate(self._memory, 2 * size)
            self._bytes = np.frombuffer(mmap.mmap(self._memory, 0), np.uint8)

    def _packed(self, value: Any) -> Any:
        """Turn a value into JSON. Each object in that has one key, which names its type."""
        if type(value) in _PLAIN:
            return value
        if type(value) is np.ndarray:  # the commonest, so it skips the slower checks
            return self._packed_array(value)
        if isinstance(value, np.generic) and value.dtype.kind in "biuf" and value.itemsize <= 8:
            return {"number": [value.dtype.str, value.item()]}
        if isinstance(value, list):
            return [self._packed(one) for one in value]
        if isinstance(value, Mapping):
            return {"dict": [self._packed(one) for pair in value.items() for one in pair]}
        for name, kind in _COLLECTIONS.items():
            if isinstance(value, kind):
                return {name: [self._packed(one) for one in value]}
        if isinstance(value, np.generic):
            return {"scalar": self._packed(np.array(value))}
        if isinstance(value, bytes):
            return {"bytes": self._packed(np.frombuffer(value, np.uint8))}
        if isinstance(value, complex):
            return {"complex": [value.real, value.imag]}
        if value is np.ma.masked:
            return {"masked": None}
        if isinstance(value, np.ma.MaskedArray):
            return {"masked": self._packed([value.data, value.mask, value.fill_value])}
        if hasattr(value, "__array__") and not isinstance(value, type):
            return self._packed_array(np.asarray(value))
        if isinstance(value, _PLAIN):  # such as an `IntEnum`
            return value
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if self._is_lenient:
            return repr(value)
        raise UnsendableError(f"A {type(value).__name__} cannot be sent to another Python.")

    def _packed_array(self, array: Any) -> Any:
        if array.dtype.hasobject:
            return {"objects": [array.shape, [self._packed(one) for one in array.ravel()]]}
        start = self._used
        self._used += -(-array.nbytes // _ALIGNMENT) * _ALIGNMENT
        self._make_room(self._used)
        np.ndarray(array.shape, array.dtype, self._bytes, start)[...] = array
        dtype = array.dtype.descr if array.dtype.names else array.dtype.str
        return {"array": [self._packed(dtype), array.shape, start]}

    def _unpacked(self, tagged: dict[str, Any]) -> Any:
        ((kind, content),) = tagged.items()
        if kind == "number":
            return np.dtype(content[0]).type(content[1])
        if kind == "dict":
            return {content[index]: content[index + 1] for index in range(0, len(content), 2)}
        if kind == "array":
            dtype, shape, start = content
            return np.ndarray(shape, dtype, self._bytes, start).copy()
        if kind == "objects":
            return np.fromiter(content[1], object, len(content[1])).reshape(content[0])
        if kind == "masked":
            return (
                np.ma.array(content[0], mask=content[1], fill_value=content[2])
                if content
                else np.ma.masked
            )
        if kind == "complex":
            return complex(*content)
        if kind == "scalar":
            return content[()]
        return content.tobytes() if kind == "bytes" else _COLLECTIONS[kind](content)
