"""Compares a few of a store's frames with our own, which tells how they were drawn."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from envcore.toolkit.aliases import OptionMap
from envcore_pusht.data.reading import Demos
from envcore_pusht.data.replay import Replayer
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import PYGAME_VERSIONS

_EPISODES = 6  # of which the first and the middle frame are compared
_MOST_UNLIKE = 0.002  # share of a frame's pixels; a contact's tick, or a corner rounded otherwise


@dataclass(frozen=True)
class PictureCheck:
    """How many sampled frames we draw exactly. If too few, `doubt` names the likely setting."""

    pygame_version: str
    exact: int
    tried: int
    doubt: str | None

    def __str__(self) -> str:
        found = (
            f"{self.exact} of {self.tried} frames tried are pygame {self.pygame_version}'s exactly"
        )
        return found if self.doubt is None else f"{found}. {self.doubt}"


def check_pictures(demos: Demos, given: OptionMap | None = None) -> PictureCheck | None:
    """Compare some of a store's frames with ours. Return `None` if it has no pictures."""
    if "img" not in demos.shapes or not len(demos):
        return None
    (height, width, _), replayer = demos.shapes["img"], Replayer(demos, given)
    scenes, frames = [], []
    for index in np.unique(np.linspace(0, len(demos) - 1, _EPISODES).astype(int)).tolist():
        own, first = (
            replayer.stored_scenes(index),
            int(demos.episode_ends[index] - demos.lengths[index]),
        )
        for step in {0, len(own) // 2}:
            scenes.append(own[step : step + 1])
            frames.append(demos.read("img", first + step, first + step + 1)[0].copy())
    stored, drawn = np.array(frames), {}
    for version in PYGAME_VERSIONS:
        drawer = Replayer(demos, {**(given or {}), "pygame_version": version})
        drawn[version] = np.concatenate([drawer.draw(one, width, height) for one in scenes])
    unlike = {
        version: (ours != stored).any(axis=-1).mean(axis=(1, 2)) for version, ours in drawn.items()
    }
    best = min(unlike, key=lambda version: unlike[version].sum())
    chosen = replayer.settings.get("pygame_version", best)
    if _are_alike(unlike[chosen]):
        doubt = None
    elif _are_alike(unlike[best]):
        doubt = f"They look like pygame {best}'s: try --option pygame_version={best}."
    else:
        doubt = _likely_setting(stored, drawn[chosen], scenes)
    return PictureCheck(chosen, int((unlike[chosen] == 0).sum()), len(stored), doubt)


def _are_alike(shares: Array) -> bool:
    return bool(np.mean(shares == 0) >= 0.5 and shares.max() <= _MOST_UNLIKE)


def _likely_setting(stored: Array, ours: Array, scenes: list[Array]) -> str:
    def differs_in(color: Any) -> bool:
        theirs, own = ((frames == color).all(axis=-1) for frames in (stored, ours))
        return bool(((theirs ^ own).sum(axis=(1, 2)) > 0.2 * (theirs | own).sum(axis=(1, 2))).any())

    def color_of(thing: str) -> Array:
        return np.array([scene[f"{thing}_color"] for scene in scenes])[:, None]

    if stored.max() <= 1:
        return "Its pictures run from 0 to 1, and ours from 0 to 255."
    if differs_in(color_of("background")):
        return "The background differs: try --option background_color=[R,G,B]."
    if differs_in(color_of("goal")):
        return "The goal is not where we draw it: give its goal_pose with --goal-pose X Y ANGLE."
    if differs_in(world.ACTION_COLOR):
        return "They have the action's red mark (render_action), which observations do not."
    return (
        "The block or the agent looks otherwise. Try --option with block_shape, block_scale, "
        "block_color, agent_color or agent_radius; keypoints drawn on them cannot be reproduced."
    )
