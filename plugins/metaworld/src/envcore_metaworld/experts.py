"""Meta-World's own scripted policies, which run in the workers beside their tasks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from envcore import OptionError
from envcore.toolkit.aliases import Action, Batch, Observation

_STATE_SIZE = 39


def expert(envs: Batch) -> Callable[[Observation], Action]:
    """Make the scripted policy of a batch's task, as `envcore run` and `evaluate` take it.

    It reads the state that it is shown, or where it is shown pictures, the simulator's own.

    Args:
        envs: A batch of a `metaworld/` id.

    Raises:
        OptionError: It is of another id.
    """
    inner: Any = envs.unwrapped
    if not (inner.spec and inner.spec.namespace == "metaworld" and hasattr(inner, "call_each")):
        raise OptionError(
            "envcore_metaworld:expert needs the plugin's own vector env of a metaworld/ id."
        )

    size = (inner.single_observation_space.shape or [_STATE_SIZE])[0]  # perhaps with a one-hot

    def act(obs: Observation) -> Action:
        if getattr(obs, "shape", ())[-1:] != (size,):
            return np.array(inner.call_each("expert_action", [None] * envs.num_envs))
        newest = np.asarray(obs, float).reshape(envs.num_envs, -1, size)[:, -1, :_STATE_SIZE]
        return np.array(inner.call_each("expert_action", list(newest)))

    return act
