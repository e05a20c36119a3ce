"""Importing this gives LeRobot `--env.type=envcore_pusht`, and Gymnasium the id that it builds."""

import gymnasium

from lerobot_env_envcore.config import OWN_ID, EnvcorePushT

__all__ = ["EnvcorePushT"]

# LeRobot's workers import the module that is named before an id's slash.
_spec = gymnasium.spec(OWN_ID)
gymnasium.register(
    f"{__name__}/PushT-v0",
    _spec.entry_point,
    max_episode_steps=_spec.max_episode_steps,
    kwargs=_spec.kwargs,
    vector_entry_point=_spec.vector_entry_point,
)
