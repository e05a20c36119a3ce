"""The classes of `examples/pusht_env.py` in VQ-BeT's repository."""

from typing import Any

from envcore.toolkit.aliases import Observation, Unchecked
from envcore.toolkit.atomic import PathLike
from envcore_pusht.original.envs import OldEnv, OldKeypointsEnv, with_defaults
from envcore_pusht.original.wrapping import Normalizer, OldWrapper
from envcore_pusht.task.array_types import Array

__all__ = ["Normalizer", "PushTEnv", "PushTKeypointsEnv", "PushWrapper"]


class PushTEnv(OldEnv):
    """Observes the state. See docs/pusht-migration.md."""


class PushTKeypointsEnv(OldKeypointsEnv, PushTEnv):
    """Observes keypoints, and then a mask of those that are visible."""

    __init__ = with_defaults(OldKeypointsEnv.__init__, render_action=False)


class PushWrapper(OldWrapper):
    """Observes the 20 keypoint numbers, normalised; or with `visual_input`, the uint8 picture."""

    def __init__(
        self, env: Any, id: Unchecked, data_directory: PathLike, visual_input: bool = False
    ) -> None:
        super().__init__(env, id)
        self.visual_input = visual_input
        if not visual_input:
            self.normalizer = (Normalizer(data_directory),)  # a tuple there too

    def _observed(self, obs: Observation, image: Array) -> Observation:
        if self.visual_input:
            return image
        (normalizer,) = self.normalizer
        return normalizer.normalize_data(obs[:20], normalizer.observations_stats)
