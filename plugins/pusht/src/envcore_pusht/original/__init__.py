"""The classes of the copied Push-T file, with their old arguments and `gym` interface.

These follow the picture-based variant of VQ-BeT's file. The modules `vq_bet` and
`diffusion_policy` have those projects' own.
"""

import numpy as np

from envcore.toolkit.aliases import Observation, Unchecked
from envcore_pusht.original.envs import OldEnv, OldKeypointsEnv
from envcore_pusht.original.wrapping import Normalizer, OldWrapper
from envcore_pusht.task.array_types import Array

__all__ = ["Normalizer", "PushTEnv", "PushTKeypointsEnv", "PushWrapper"]


class PushTEnv(OldEnv):
    """Observes the state. See docs/pusht-migration.md."""

    def __init__(
        self,
        legacy: bool = False,
        block_cog: Unchecked = None,
        damping: float | None = None,
        render_action: bool = True,
        render_size: int = 224,
        reset_to_state: Unchecked = None,
    ) -> None:
        OldEnv.__init__(
            self, legacy, block_cog, damping, render_action, render_size, reset_to_state
        )


class PushTKeypointsEnv(OldKeypointsEnv, PushTEnv):
    """Observes keypoints, and then a mask of those that are visible."""

    def __init__(
        self,
        legacy: bool = False,
        block_cog: Unchecked = None,
        damping: float | None = None,
        render_size: int = 224,
        keypoint_visible_rate: float = 1.0,
        agent_keypoints: bool = False,
        draw_keypoints: bool = False,
        reset_to_state: Unchecked = None,
        render_action: bool = False,
        local_keypoint_map: Unchecked = None,
        color_map: Unchecked = None,
    ) -> None:
        points = (keypoint_visible_rate, agent_keypoints, draw_keypoints)
        super().__init__(
            legacy,
            block_cog,
            damping,
            render_size,
            *points,
            reset_to_state,
            render_action,
            local_keypoint_map,
            color_map,
        )


class PushWrapper(OldWrapper):
    """Observes the picture, as float (1, 3, H, W) in [0, 1]."""

    def _observed(self, obs: Observation, image: Array) -> Array:
        return image.transpose(2, 0, 1)[None].astype(np.float32, order="C") / np.float32(255)
