"""The native batch. LeRobot loads a file of this name, and calls its `make_env`."""

from typing import Any

from gymnasium.spaces import Dict
from lerobot.configs.types import FeatureType, PolicyFeature

import envcore
from envcore.toolkit.aliases import OptionDict
from lerobot_env_envcore.config import OWN_ID

_INSTRUCTION = "Push the T-shaped block onto the T-shaped target."  # as in its Push-T datasets
_FEATURES = {
    "agent_pos": (FeatureType.STATE, "observation.state"),
    "environment_state": (FeatureType.ENV, "observation.environment_state"),
    "pixels": (FeatureType.VISUAL, "observation.image"),
    "action": (FeatureType.ACTION, "action"),
}


def make_env(n_envs: int, use_async_envs: bool, cfg: Any) -> Any:
    """Make the batch.

    LeRobot also adds the reward of the step after an episode's last. Under `NextStep` that is 0, as
    in LeRobot's own batch.
    """
    envs: Any = envcore.make_vec(OWN_ID, n_envs, autoreset_mode="NextStep", **cfg.gym_kwargs)
    envs.task_description = cfg.instruction or _INSTRUCTION
    return envs


def describe(options: OptionDict) -> tuple[dict[str, Any], dict[str, str]]:
    """The features and their names in a policy, which LeRobot cannot ask a native batch for."""
    with envcore.make(OWN_ID, **options) as env:
        if not isinstance(env.observation_space, Dict):
            raise envcore.OptionError(
                "LeRobot needs obs_type pixels_agent_pos or environment_state_agent_pos."
            )
        spaces = {**env.observation_space, "action": env.action_space}
    features = {key: PolicyFeature(_FEATURES[key][0], box.shape) for key, box in spaces.items()}
    return features, {key: _FEATURES[key][1] for key in spaces}
