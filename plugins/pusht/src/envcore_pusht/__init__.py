"""Push-T, as in Implicit Behavioral Cloning, Diffusion Policy and VQ-BeT."""

from typing import TYPE_CHECKING

from envcore.toolkit.lazy import lazy_exports

if TYPE_CHECKING:
    from envcore_pusht.data.normalizer import Normalizer as Normalizer
    from envcore_pusht.data.reading import Demos as Demos
    from envcore_pusht.data.reading import Episode as Episode
    from envcore_pusht.data.reading import load_demos as load_demos
    from envcore_pusht.planning import planner as planner
    from envcore_pusht.shells.env import PushTEnv as PushTEnv
    from envcore_pusht.shells.teleop import TeleopAgent as TeleopAgent
    from envcore_pusht.shells.vector import PushTVectorEnv as PushTVectorEnv
    from envcore_pusht.simulation.keypoint_sampling import sample_keypoints as sample_keypoints
    from envcore_pusht.simulation.snapshot import Snapshot as Snapshot

_MODULES = {
    "Demos": "data.reading",
    "Episode": "data.reading",
    "Normalizer": "data.normalizer",
    "PushTEnv": "shells.env",
    "PushTVectorEnv": "shells.vector",
    "Snapshot": "simulation.snapshot",
    "TeleopAgent": "shells.teleop",
    "load_demos": "data.reading",
    "planner": "planning",
    "sample_keypoints": "simulation.keypoint_sampling",
}
__all__ = list(_MODULES)
__getattr__ = lazy_exports(__name__, _MODULES)
