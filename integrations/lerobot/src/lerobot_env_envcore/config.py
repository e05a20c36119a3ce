"""LeRobot's config for gym-pusht, pointed at envcore."""

import dataclasses
from pathlib import Path

from lerobot.envs import configs

import envcore
from envcore.toolkit.aliases import OptionDict

OWN_ID = "pusht/GymPushT-v0"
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
            from lerobot_env_envcore.env import describe

            self.features, self.features_map = describe(self.gym_kwargs)

    @property
    def package_name(self) -> str:
        return __package__

    @property
    def gym_kwargs(self) -> OptionDict:
        return {**super().gym_kwargs, **self.options}
