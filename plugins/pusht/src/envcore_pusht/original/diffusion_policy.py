"""The classes of `env/pusht/` in Diffusion Policy's repository. They end on success."""

from typing import Any, ClassVar

import numpy as np

from envcore.toolkit.aliases import Observation, OptionDict, Unchecked
from envcore_pusht.original.envs import OldEnv, OldKeypointsEnv
from envcore_pusht.original.gym_base import spaces
from envcore_pusht.task import world

__all__ = ["PushTEnv", "PushTImageEnv", "PushTKeypointsEnv"]


class PushTEnv(OldEnv):
    """Observes the state. See docs/pusht-migration.md."""

    _ends_on_success = True


class PushTKeypointsEnv(OldKeypointsEnv, PushTEnv):
    """Observes keypoints, and then a mask of those that are visible."""


class PushTImageEnv(PushTEnv):
    """Observes `image`, float (3, H, W) in [0, 1], and `agent_pos`. `render` marks the action."""

    metadata: ClassVar[dict[str, Any]] = {**PushTEnv.metadata, "render.modes": ["rgb_array"]}

    def __init__(
        self,
        legacy: bool = False,
        block_cog: Unchecked = None,
        damping: float | None = None,
        render_size: int = 96,
    ) -> None:
        super().__init__(legacy, block_cog, damping, True, render_size)
        self.observation_space = spaces.Dict(
            {
                "image": spaces.Box(0, 1, (3, render_size, render_size), np.float32),
                "agent_pos": spaces.Box(0, world.ARENA, (2,), np.float32),
            }
        )

    def _fixed_options(self) -> OptionDict:
        return {"obs_type": "pixels_agent_pos", "obs_size": self.render_size}

    def _converted(self, obs: Observation) -> Observation:
        image = np.moveaxis(obs["pixels"].astype(np.float32) / 255, -1, 0)
        return {"image": image, "agent_pos": obs["agent_pos"]}
