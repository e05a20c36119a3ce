"""CaRL's wire format, in native byte order. There are no sockets here."""

import json
import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from envcore.toolkit.aliases import NumpyArray, Unchecked
from envcore_carla.config import CarlaConfig
from envcore_carla.errors import ProtocolError

_SCALARS = {
    "reward": "f",
    "termination": "?",
    "truncation": "?",
    "n_steps": "i",
    "suggest": "i",
    "count": "Q",
}
_ALL_SCALARS = {
    count: struct.Struct("=" + "".join(_SCALARS.values())[: count - 3]) for count in (8, 9)
}


class Frame(NamedTuple):
    """One message of a simulator. `number` counts its frames, and is `None` from older ones."""

    obs: dict[str, NumpyArray]
    reward: float
    terminated: bool
    truncated: bool
    n_steps: int
    suggest: int
    number: int | None = None


class Codec:
    """Decodes the frames of a simulator that has this config."""

    def __init__(self, config: CarlaConfig) -> None:
        self._bev_shape = config.bev_shape
        bev_fields = "obs_num_channels, bev_semantics_height or bev_semantics_width"
        # Each part's name, size in bytes, and the config fields that set its size.
        self._parts = [
            ("bev_semantics", math.prod(config.bev_shape), bev_fields),
            ("measurements", 4 * config.obs_num_measurements, "obs_num_measurements"),
            ("value_measurements", 4 * config.num_value_measurements, "num_value_measurements"),
            *((name, struct.calcsize(code), "") for name, code in _SCALARS.items()),
        ]
        self.sizes = [size for _, size, _ in self._parts]

    def decode(self, parts: Sequence[Any]) -> Frame:
        """Check and decode a frame. The picture uses the first part's memory if it is writable."""
        if len(parts) not in _ALL_SCALARS:
            raise ProtocolError(f"Expected a frame of 9 parts (or 8), but got {len(parts)}.")
        if list(map(len, parts)) != self.sizes[: len(parts)]:
            raise self._wrong_size(parts)
        bev = np.frombuffer(parts[0], np.uint8).reshape(self._bev_shape)
        obs: dict[str, NumpyArray] = {
            "bev_semantics": bev if bev.flags.writeable else bev.copy(),
            "measurements": np.frombuffer(bytearray(parts[1]), np.float32),
            "value_measurements": np.frombuffer(bytearray(parts[2]), np.float32),
        }
        return Frame(obs, *_ALL_SCALARS[len(parts)].unpack(b"".join(parts[3:])))

    def _wrong_size(self, parts: Sequence[Any]) -> ProtocolError:
        found, (name, size, fields) = next(
            (len(part), expected)
            for part, expected in zip(parts, self._parts, strict=False)
            if len(part) != expected[1]
        )
        cause = (
            f"Its {fields} probably differs from this config's."
            if fields
            else "It may not be CaRL's."
        )
        return ProtocolError(
            f"Expected {size} bytes of {name}, but the simulator sent {found}. {cause}"
        )


def encode_frame(frame: Frame) -> list[Any]:
    """Turn a frame into the parts of a message."""
    scalars = zip(_SCALARS.values(), frame[1:], strict=True)
    return [
        *(frame.obs[key] for key in ("bev_semantics", "measurements", "value_measurements")),
        *(struct.pack(code, value) for code, value in scalars if value is not None),
    ]


def encode_config(attributes: Mapping[str, Any]) -> bytes:
    """Encode a config for jsonpickle, as a standard class: the simulator has none of ours."""
    import jsonpickle

    def flat(value: Unchecked) -> Any:
        if isinstance(value, Mapping):  # it may be in jsonpickle's notation already
            return {str(key): flat(item) for key, item in value.items()}
        if isinstance(value, list):
            return [flat(item) for item in value]
        plain = value.item() if isinstance(value, np.generic) else value
        return json.loads(jsonpickle.encode(plain, make_refs=False, keys=False))

    return json.dumps({"py/object": "argparse.Namespace", **flat(attributes)}).encode()
