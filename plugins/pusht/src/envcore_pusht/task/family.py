"""The traits that may differ between the envs of a batch, with their limits."""

from dataclasses import dataclass

import numpy as np

from envcore import OptionError
from envcore.options import require_array, require_choice
from envcore.toolkit.aliases import Unchecked
from envcore_pusht.task import shapes, world
from envcore_pusht.task.array_types import Array


@dataclass(frozen=True)
class Trait:
    """The limits of a trait, which is a number or a row of them. `vary` draws from `usual`."""

    low: float
    high: float
    usual: tuple[float, float] | None
    row: tuple[int, ...] = ()
    is_whole: bool = False


_COLOR = Trait(0, 255, (0, 255), (3,), is_whole=True)
# A name's place picks its random stream, so new ones go at the end.
TRAITS = {
    "block_shape": Trait(0, len(shapes.NAMES) - 1, None, is_whole=True),
    "block_scale": Trait(10, 60, (20, 50)),
    "agent_radius": Trait(5, world.LARGEST_AGENT_RADIUS, (10, 20)),
    "agent_color": _COLOR,
    "block_color": _COLOR,
    "goal_color": _COLOR,
    "background_color": _COLOR,
    # The controller is stable for any pair of gains within these limits.
    "k_p": Trait(0, 10_000, (50, 150)),
    "k_v": Trait(0, 100, (15, 25)),
    "success_threshold": Trait(1e-6, 1, (0.8, 0.95)),
    "goal_pose": Trait(-world.COORDINATE_LIMIT, world.COORDINATE_LIMIT, None, (3,)),
}
RESET_TRAITS = tuple(name for name in TRAITS if name not in ("k_p", "k_v", "success_threshold"))


def checked_trait(name: str, value: Unchecked, count: int) -> Array:
    """Check a trait's value, for all envs or for each, and return `count` rows of it.

    The name of a shape becomes its index.
    """
    trait = TRAITS[name]
    if name == "block_shape":
        is_list = isinstance(value, list | tuple | np.ndarray)
        for one in value if is_list else [value]:
            require_choice(name, one, shapes.NAMES)
        value = [shapes.NAMES.index(one) for one in value] if is_list else shapes.NAMES.index(value)
    elif isinstance(value, bool | str):
        raise OptionError(
            f"{name} must be {'numbers' if trait.row else 'a number'}, not {value!r}."
        )
    rows = require_array(name, value, [trait.row, (count, *trait.row)])
    if not is_within_limits(name, rows):
        kind = "whole numbers " if trait.is_whole else ""
        raise OptionError(f"{name} must be {kind}from {trait.low:g} to {trait.high:g}, not {rows}.")
    return np.broadcast_to(rows.astype(int) if trait.is_whole else rows, (count, *trait.row))


def is_within_limits(name: str, values: Array) -> bool:
    """Return whether all the values are allowed for a trait."""
    trait = TRAITS[name]
    within = (values >= trait.low) & (values <= trait.high)
    return bool(within.all() and not (trait.is_whole and (values % 1).any()))
