"""The maker of `isolated/Env-v0`: any id that the other Python's Gymnasium knows."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

import gymnasium

_ENDLESS = 2**62


def make(id: str, kwargs: dict[str, Any], render_mode: str | None = None) -> Any:
    """Make an env without its time limit, which its owner enforces and the user may change."""
    sys.path.append(str(Path.cwd()))
    module, _, name = id.rpartition(":")
    if module:
        importlib.import_module(module)
    kwargs = {**kwargs, **({"render_mode": render_mode} if render_mode else {})}
    given = kwargs.pop("max_episode_steps", None)
    env = gymnasium.make(name, max_episode_steps=_ENDLESS, **kwargs)
    assert env.spec
    limit = given or gymnasium.spec(env.spec.id).max_episode_steps
    if render_mode and render_mode not in env.metadata.get("render_modes", ()):
        raise ValueError(f"{id} has no render mode {render_mode}. Leave render_mode out.")
    env.metadata = {**env.metadata, "envcore_time_limit": limit}
    return env
