"""LeRobot's config for gym-pusht, pointed at envcore."""

import dataclasses
from pathlib import Path
from typing import Any

from gymnasium.spaces import Dict
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.envs import configs

import envcore
from envcore.toolkit.aliases import OptionDict

OWN_ID = "pusht/GymPushT-v0"
_FEATURES = {
    "agent_pos": (FeatureType.STATE, "observation.state"),
    "environment_state": (FeatureType.ENV, "observation.environment_state"),
    "pixels": (FeatureType.VISUAL, "observation.image"),
    "action": (FeatureType.ACTION, "action"),
}
_PushT = configs.EnvConfig.get_choice_class("pusht")
# From 0.7, LeRobot takes a native batch, but only from a folder that it loads as it does a hub's.
_Hub = [configs.HubEnvConfig] if hasattr(configs.HubEnvConfig, "use_native_batch") else []


@configs.EnvConfig.register_subclass("envcore_pusht")
@dataclasses.dataclass
class EnvcorePushT(_PushT, *_Hub):  # type: ignore[misc, valid-type]
    """Has the options of `--env.type=pusht`. `options` are further ones for envcore's Push-T."""

    options: OptionDict = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if inherited := getattr(super(), "__post_init__", None):
            inherited()
        if _Hub:  # whatever a saved config says, since it may come from another machine
            self.hub_path, self.trust_remote_code = str(Path(__file__).parent), True
        if self.task != "PushT-v0":
            raise envcore.OptionError(f"envcore_pusht has one task, PushT-v0, not {self.task!r}.")
        if _Hub and self.use_native_batch and not vars(self).get("features"):
            self.features, self.features_map = _features_of(self.gym_kwargs)

    @property
    def package_name(self) -> str:
        return __package__

    @property
    def gym_kwargs(self) -> OptionDict:
        return {**super().gym_kwargs, **self.options}


def _features_of(options: OptionDict) -> tuple[dict[str, Any], dict[str, str]]:
    """List the features and their names in a policy. LeRobot cannot ask a native batch."""
    with envcore.make(OWN_ID, **options) as env:
        if not isinstance(env.observation_space, Dict):
            raise envcore.OptionError(
                "LeRobot needs obs_type pixels_agent_pos or environment_state_agent_pos."
            )
        spaces = {**env.observation_space, "action": env.action_space}
    features = {key: PolicyFeature(_FEATURES[key][0], box.shape) for key, box in spaces.items()}
    return features, {key: _FEATURES[key][1] for key in spaces}
