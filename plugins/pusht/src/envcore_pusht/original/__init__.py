"""The classes of the copied Push-T file, with their old arguments and `gym` interface.

These follow the picture-based variant of VQ-BeT's file. The modules `vq_bet` and
`diffusion_policy` have those projects' own.
"""

import numpy as np

from envcore.toolkit.aliases import Observation
from envcore_pusht.original.envs import OldEnv, OldKeypointsEnv, with_defaults
from envcore_pusht.original.wrapping import Normalizer, OldWrapper
from envcore_pusht.task.array_types import Array

__all__ = ["Normalizer", "PushTEnv", "PushTKeypointsEnv", "PushWrapper"]


class PushTEnv(OldEnv):
    """Observes the state. See docs/pusht-migration.md."""

    __init__ = with_defaults(OldEnv.__init__, render_size=224)


class PushTKeypointsEnv(OldKeypointsEnv, PushTEnv):
    """Observes keypoints, and then a mask of those that are visible."""

    __init__ = with_defaults(OldKeypointsEnv.__init__, render_size=224, render_action=False)


class PushWrapper(OldWrapper):
    """Observes the picture, as float (1, 3, H, W) in [0, 1]."""

    def _observed(self, obs: Observation, image: Array) -> Array:
        return image.transpose(2, 0, 1)[None].astype(np.float32, order="C") / np.float32(255)
