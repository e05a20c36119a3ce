"""Everything that decides the results of a run."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from envcore.api import Wrappers, make_vec
from envcore.errors import EnvcoreError, OptionError, summarize
from envcore.options import require_int

_RESERVED_OPTIONS = ("autoreset_mode", "num_envs", "wrappers")


@dataclass(frozen=True)
class Settings:
    env_id: str
    policy: str | Callable[..., Any]
    seed: int
    options: Mapping[str, Any]
    policy_options: Mapping[str, Any]
    wrappers: Wrappers
    obs_steps: int
    action_steps: int

    def __post_init__(self) -> None:
        for name, minimum in (("seed", 0), ("obs_steps", 1), ("action_steps", 1)):
            object.__setattr__(self, name, require_int(name, getattr(self, name), minimum))
        for name in _RESERVED_OPTIONS:
            if name in self.options:
                raise OptionError(f"The run sets {name} itself: leave it out of the env's options.")

    def to_json(self) -> dict[str, Any]:
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        plain: dict[str, Any] = json.loads(
            json.dumps(fields, default=_describe), parse_constant=str
        )
        return plain

    def make_envs(self, num_envs: int, draws: bool = False) -> "VectorEnv[Any, Any, Any]":
        """Without autoreset, since the run gives each episode its own seed."""
        options = {**self.options, **({"render_mode": "rgb_array"} if draws else {})}
        try:
            return make_vec(
                self.env_id,
                num_envs,
                wrappers=self.wrappers,
                autoreset_mode=AutoresetMode.DISABLED,
                **options,
            )
        except EnvcoreError:
            raise
        except Exception as error:
            raise OptionError(
                f"Cannot make {self.env_id}: {summarize(error)}. Check its id and options."
            ) from error


def _describe(value: Any) -> Any:
    """Something stable between processes, for what JSON cannot hold."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.size <= 100 else hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return vars(value)
    if hasattr(value, "func") and hasattr(value, "keywords"):  # functools.partial
        return {"function": value.func, "args": value.args, "keywords": value.keywords}
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"
