"""The base classes of the old interface: `gym`'s where it is installed, and else our own.

Wrappers from `gym` accept no other.
"""

import importlib
import importlib.util
from typing import Any


class _Env:
    @property
    def unwrapped(self) -> Any:
        return self


class _Wrapper:
    def __init__(self, env: Any) -> None:
        self.env = env

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)


_gym = importlib.import_module("gym") if importlib.util.find_spec("gym") else None
spaces: Any = importlib.import_module("gym.spaces" if _gym else "gymnasium.spaces")
Env: Any = _gym.Env if _gym else _Env
Wrapper: Any = _gym.Wrapper if _gym else _Wrapper
