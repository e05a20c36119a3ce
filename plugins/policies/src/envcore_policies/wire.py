"""openpi's messages: msgpack maps, in which an array is a map of its bytes, type and shape."""

import ipaddress
import os
from collections.abc import Iterator, Mapping
from typing import Any

import msgpack
import numpy as np

from envcore import OptionError, PolicyError

LARGEST_MESSAGE = 64 * 2**20  # bytes
KEY_VARIABLE = "ENVCORE_POLICY_KEY"
FLAT_KEY = "state"  # what an observation that is no Dict is called
INFO = "info/"  # begins the name of an entry of the info
_PLAIN_KINDS = "biufUS"


def pack(message: Mapping[str, Any]) -> bytes:
    """Encode a message."""
    return bytes(msgpack.packb(message, default=_encoded))


def unpack(data: bytes) -> dict[Any, Any]:
    """Decode a message, or raise `ValueError`. No array in it holds objects."""
    try:
        message = msgpack.unpackb(data, object_hook=_decoded)
    except (TypeError, KeyError, OverflowError, msgpack.UnpackException) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from error
    if not isinstance(message, dict):
        raise ValueError(f"it is a {type(message).__name__}, not a map")
    return message


def _encoded(value: object) -> dict[bytes, Any]:
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in _PLAIN_KINDS:
        raise TypeError(f"Only numbers, text and arrays of them can be sent, not {value!r:.60}.")
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"dtype": value.dtype.str, b"data": value.item()}
    fields = {b"dtype": value.dtype.str, b"shape": value.shape, b"data": value.tobytes()}
    return {b"__ndarray__": True, **fields}


def _decoded(fields: dict[Any, Any]) -> Any:
    if not fields.keys() & {b"__ndarray__", b"__npgeneric__"}:
        return fields
    if (dtype := np.dtype(str(fields[b"dtype"]))).kind not in _PLAIN_KINDS:
        raise ValueError(f"it holds an array of the type {dtype}, and not of numbers")
    if b"__npgeneric__" in fields:
        return dtype.type(fields[b"data"])
    return np.frombuffer(fields[b"data"], dtype).reshape(fields[b"shape"]).copy()


def named_parts(obs: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the arrays of an observation, or the spaces of its space, each with its key."""
    if not isinstance(obs, Mapping):
        yield prefix.removesuffix("/") or FLAT_KEY, obs
        return
    for key, part in obs.items():
        yield from named_parts(part, f"{prefix}{key}/")


def usual_name(key: str) -> str:
    """Give the name that a part of an observation has in a message."""
    return f"observation/{key}"


def is_loopback(host: str | None) -> bool:
    """Tell whether a host's name or address is one that only this machine can reach."""
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


def key_from(variable: str | None) -> str | None:
    """Read an API key from a variable. Only the usual one may be unset."""
    key = os.environ.get(variable or KEY_VARIABLE, "").strip()
    if variable is not None and not key:
        # Its text is not shown, since it may be the key itself.
        raise OptionError(
            "The variable that was named for the API key is not set. Export it first."
        )
    if not (key.isascii() and key.isprintable()):
        raise OptionError("The API key has a character that a header cannot hold. Copy it again.")
    return key or None


def text_of(prompt: object) -> str | None:
    """Read a prompt, which may come as text, as bytes, or as an array of either."""
    if isinstance(prompt, np.ndarray | np.generic):
        prompt = prompt.item()
    if isinstance(prompt, bytes):
        return prompt.decode()
    if not isinstance(prompt, str | None):
        raise PolicyError(f"The prompt must be text, not {prompt!r:.80}.")
    return prompt
