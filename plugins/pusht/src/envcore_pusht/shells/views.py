"""The view `pusht/keypoints`."""

from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from envcore.hookspecs import AnyEnv
from envcore.options import reject_unknown
from envcore.toolkit.aliases import OptionMap, Rendering
from envcore_pusht.shells.shared_methods import pusht_of
from envcore_pusht.task.options import require_side

NAME = "pusht/keypoints"


def keypoints_view(env: AnyEnv, options: OptionMap) -> Rendering:
    """Draw what `render()` shows, with the visible keypoints on it."""
    reject_unknown(options, ["size"], NAME)
    size = require_side("size", options["size"]) if "size" in options else None
    inner = env.unwrapped
    if isinstance(inner, SyncVectorEnv | AsyncVectorEnv) and all(
        inner.call("has_wrapper_attr", "simulation")
    ):
        return tuple(frames[0] for frames in inner.call("draw", size, True))
    frames = pusht_of(env, NAME).draw(size, keypoints=True)
    return tuple(frames) if isinstance(env, VectorEnv) else frames[0]
