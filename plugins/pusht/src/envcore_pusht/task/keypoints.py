"""Keypoints in local coordinates: the defaults, and checks of users' own maps."""

from collections.abc import Mapping

import numpy as np

from envcore import OptionError
from envcore.options import reject_unknown, require_array
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array

# The points that Diffusion Policy's demonstrations and checkpoints use.
DEFAULT_POINTS = {
    "block": (
        (9.269786713763871, 90.04097352393619),
        (-60.983472364471474, -1.1867297607997276),
        (60.91275557727772, -1.3933642242328201),
        (-0.2705034390160016, 25.54362499146542),
        (-14.064927576212233, 122.81585355412153),
        (39.002738500170146, 32.857404276587566),
        (-39.966414424694534, 32.729655446429945),
        (-16.82434437939744, 62.86317892234989),
        (23.54146122024909, -1.7002881094626152),
    ),
    "agent": (
        (-9.57731277880234, 3.028319671145463),
        (14.124283276499565, -2.32937558530637),
        (-1.35281048842575, -14.384614888518746),
    ),
}
DEFAULT_COLORS = {"block": (31, 119, 180), "agent": (255, 127, 14)}


def _over_defaults(name: str, given: Unchecked, defaults: OptionMap) -> OptionDict:
    if not isinstance(given, Mapping | None):
        raise OptionError(f"{name} must be a dict with the keys 'block' and 'agent'.")
    reject_unknown(given or {}, defaults, name)
    return {**defaults, **(given or {})}


def checked_points(given: OptionMap | None) -> dict[str, Array]:
    """Check a user's `local_keypoint_map`, and fill in the defaults."""
    points = {}
    for body, value in _over_defaults("local_keypoint_map", given, DEFAULT_POINTS).items():
        count = max(len(value), 1) if hasattr(value, "__len__") else 1
        name = f"local_keypoint_map[{body!r}]"
        points[body] = require_array(name, value, [(count, 2)], world.COORDINATE_LIMIT)
    return points


def checked_colors(given: OptionMap | None) -> dict[str, Array]:
    """Check a user's `color_map`, and fill in the defaults."""
    colors = {}
    for body, value in _over_defaults("color_map", given, DEFAULT_COLORS).items():
        color = require_array(f"color_map[{body!r}]", value, [(3,)])
        if (color != color.clip(0, 255).round()).any():
            raise OptionError(f"color_map[{body!r}] must be whole numbers from 0 to 255.")
        colors[body] = color.astype(np.uint8)
    return colors
