"""The base of a wrapper class that takes a single env or a batch."""

from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv, VectorWrapper

from envcore.hookspecs import AnyEnv


class EitherWrapper:
    """The base of a wrapper that takes a single env or a batch.

    A subclass's `__new__` picks a class that is also a `Wrapper` or a `VectorWrapper`.
    """

    env: Any

    def __init__(self, env: AnyEnv, **recorded: Any) -> None:
        wrapper: Any = self
        if isinstance(env, VectorEnv):
            VectorWrapper.__init__(wrapper, env)
        else:
            RecordConstructorArgs.__init__(wrapper, **recorded)
            gymnasium.Wrapper.__init__(wrapper, env)

    def get_raw_env(self) -> Any:
        """The first sub-env under our wrappers, or the batch itself if it shows no sub-envs."""
        env = self.env
        while isinstance(env, EitherWrapper):
            env = env.env
        return getattr(env.unwrapped, "envs", [env])[0] if isinstance(env, VectorEnv) else env

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
