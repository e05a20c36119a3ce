"""The sizes that both sides must agree on, and the client's options."""

import dataclasses
import difflib
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from gymnasium.spaces import Box, Dict

from envcore import OptionError
from envcore.errors import suggest
from envcore.options import (
    require_bool,
    require_choice,
    require_int,
    require_number,
    require_positive,
)
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked
from envcore_carla.config_fields import CARL_MODEL, ROACH_MODEL, fields_of

DEFAULT_PORT = 5555
_LARGEST_SIZE = 4096


@dataclass(frozen=True)
class CarlaConfig:
    """The sizes that trainer and simulator share, named as in CaRL's `GlobalConfig`.

    `others` holds the fields that only the simulator reads.
    """

    obs_num_channels: int = 15
    bev_semantics_height: int = 192
    bev_semantics_width: int = 192
    obs_num_measurements: int = 8
    num_value_measurements: int = 3
    action_space_dim: int = 2
    action_space_min: float = -1.0
    action_space_max: float = 1.0
    frame_rate: float = 10
    others: OptionMap = dataclasses.field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if field.type is int:
                least = 0 if "measurements" in field.name else 1
                size = require_int(field.name, getattr(self, field.name), least, _LARGEST_SIZE)
                object.__setattr__(self, field.name, size)
        low = require_number("action_space_min", self.action_space_min, -1e6, 1e6)
        require_number("action_space_max", self.action_space_max, low, 1e6)
        require_positive("frame_rate", self.frame_rate)

    @classmethod
    def roach(cls) -> Self:
        """CaRL's Roach baseline, which is the default."""
        return cls(others=dict(ROACH_MODEL))

    @classmethod
    def carl(cls) -> Self:
        """The CaRL model, with the observation and reward that it was trained with."""
        return cls.of(CARL_MODEL)

    @classmethod
    def of(cls, given: Unchecked) -> Self:
        """Make a config from `None`, a mapping, a config.json's path, or an object's attributes."""
        if isinstance(given, cls):
            return given
        if given is None:
            return cls.roach()
        fields = fields_of(given)
        for key in fields if isinstance(given, Mapping) else ():
            # CaRL's own config has many more, but a near miss is a slip.
            if near := [name for name in SIZES if name not in fields and _is_slip(key, name)]:
                raise OptionError(f"Unknown config field {key!r}. {suggest(key, near)}")
        found = {name: getattr(given, name) for name in SIZES if hasattr(given, name)}
        if not (found or isinstance(given, Mapping | str | os.PathLike)):
            raise OptionError(
                "config must be a mapping, the path of a config.json, or an object with fields "
                f"such as {SIZES[0]}, not {given!r}."
            )
        found |= {name: fields.pop(name) for name in SIZES if name in fields}
        return cls(**found, others=fields)

    @property
    def fields(self) -> OptionDict:
        """All that the handshake sends."""
        return {**self.others, **{name: getattr(self, name) for name in SIZES}}

    @property
    def has_carl_channels(self) -> bool:
        """Whether the picture's channels are in the CaRL model's order, and not in Roach's."""
        return bool(self.others.get("use_new_bev_obs"))

    @property
    def bev_shape(self) -> tuple[int, int, int]:
        """The shape of the bird's-eye picture: channels, height and width."""
        return self.obs_num_channels, self.bev_semantics_height, self.bev_semantics_width

    def observation_space(self) -> Dict:
        """Build the observation space of one env."""
        return Dict(
            bev_semantics=Box(0, 255, self.bev_shape, np.uint8),
            measurements=Box(-math.inf, math.inf, (self.obs_num_measurements,), np.float32),
            value_measurements=Box(-math.inf, math.inf, (self.num_value_measurements,), np.float32),
        )

    def action_space(self) -> Box:
        """Build the action space of one env."""
        return Box(
            self.action_space_min, self.action_space_max, (self.action_space_dim,), np.float32
        )


SIZES = [field.name for field in dataclasses.fields(CarlaConfig) if field.name != "others"]


def _is_slip(key: str, name: str) -> bool:
    """Return whether a key looks like a misspelling of `name`, and is none of CaRL's own fields."""
    is_real = key.startswith(("use_", "original_"))
    return (
        key not in SIZES
        and not is_real
        and difflib.SequenceMatcher(None, key, name).ratio() >= 0.85
    )


def all_attributes(given: Unchecked) -> OptionDict:
    """What the config handshake sends: our fields, and whatever else the user's config holds."""
    return CarlaConfig.of(given).fields


@dataclass(frozen=True)
class SessionOptions:
    """The options of every CARLA id. docs/carla.md says what each means."""

    config: Unchecked = None
    timeout: float = 300.0
    connect_timeout: float = 600.0
    early_reset: str = "drain"
    max_drain_steps: int = 5000
    render_mode: str | None = None

    def __post_init__(self) -> None:
        CarlaConfig.of(self.config)
        require_positive("timeout", self.timeout)
        require_positive("connect_timeout", self.connect_timeout)
        require_choice("early_reset", self.early_reset, ("drain", "error"))
        require_int("max_drain_steps", self.max_drain_steps, minimum=1)
        require_choice("render_mode", self.render_mode, (None, "rgb_array"))


@dataclass(frozen=True)
class ClientOptions(SessionOptions):
    """The options of `carla/CaRL-v0`."""

    comm_dir: str | os.PathLike[str] = "comm_files"
    send_config: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.send_config is not None:
            require_bool("send_config", self.send_config)
        if not isinstance(self.comm_dir, str | os.PathLike):
            raise OptionError(f"comm_dir must be a folder's path, not {self.comm_dir!r}.")


@dataclass(frozen=True)
class StandInOptions(SessionOptions):
    """The options of `carla/StandIn-v0`, whose timeouts are shorter."""

    timeout: float = 30.0
    connect_timeout: float = 60.0
