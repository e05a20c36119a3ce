"""Push-T, as in Implicit Behavioral Cloning, Diffusion Policy and VQ-BeT."""

from typing import TYPE_CHECKING

from envcore.toolkit.lazy import lazy_exports

if TYPE_CHECKING:
    from envcore_pusht.demos.reading import Demos as Demos
    from envcore_pusht.demos.reading import Episode as Episode
    from envcore_pusht.demos.reading import load_demos as load_demos
    from envcore_pusht.env import PushTEnv as PushTEnv
    from envcore_pusht.keypoints import sample_keypoints as sample_keypoints
    from envcore_pusht.normalizer import Normalizer as Normalizer
    from envcore_pusht.planning import planner as planner
    from envcore_pusht.snapshot import Snapshot as Snapshot
    from envcore_pusht.teleop import TeleopAgent as TeleopAgent
    from envcore_pusht.vector import PushTVectorEnv as PushTVectorEnv

_MODULES = {
    "Demos": "demos.reading",
    "Episode": "demos.reading",
    "Normalizer": "normalizer",
    "PushTEnv": "env",
    "PushTVectorEnv": "vector",
    "Snapshot": "snapshot",
    "TeleopAgent": "teleop",
    "load_demos": "demos.reading",
    "planner": "planning",
    "sample_keypoints": "keypoints",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
