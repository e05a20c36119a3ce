"""The option `vary`: what is drawn anew for each episode.

A draw is a hash of the env's seed, the episode's number and the name. So each name has a stream of
its own, a batch draws at once, and a store's variations follow from its seeds.
"""

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np

from envcore import OptionError
from envcore.options import require_choice
from envcore.toolkit.aliases import Unchecked
from envcore_pusht.task import shapes, world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.family import TRAITS, checked_trait

_STRIDE = 0x9E3779B97F4A7C15  # this and the mixing are SplitMix64's
_DRAWS_PER_NAME = 4


def _mixed(words: Array) -> Array:
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(words ^ (words >> np.uint64(31)))


def keys_of(seeds: Sequence[int]) -> Array:
    """Hash seeds into the keys from which their envs' variations are drawn."""
    return _mixed(np.array([(seed + _STRIDE) % 2**64 for seed in seeds], np.uint64))


@dataclass(frozen=True)
class Variation:
    """One trait that is drawn for each episode.

    `values` holds the two ends of a range, or the choices. It is `None` for a goal anywhere inside.
    """

    name: str
    values: Array | None
    is_range: bool

    def draw(self, keys: Array, episodes: Array, parts: Array) -> Array:
        """Draw a value for each env. `parts` are the boxes of each env's block, in pixels."""
        trait, first = TRAITS[self.name], list(TRAITS).index(self.name) * _DRAWS_PER_NAME + 1
        places = np.arange(first, first + 3, dtype=np.uint64) * np.uint64(_STRIDE)
        words = _mixed(_mixed(keys + episodes.astype(np.uint64))[:, None] + places)
        shares = (words >> np.uint64(11)) / 2.0**53
        if self.values is None:
            return _goals_inside(shares, parts)
        if not self.is_range:
            return np.asarray(self.values[(shares[:, 0] * len(self.values)).astype(int)])
        low, high = self.values
        offsets = (shares if trait.row else shares[:, 0]) * (high - low + trait.is_whole)
        return np.asarray(low + (offsets.astype(int) if trait.is_whole else offsets))


def _goals_inside(shares: Array, parts: Array) -> Array:
    """Turn uniform draws into goal poses that lie wholly inside the walls."""
    angles = math.pi * (2 * shares[:, 2:] - 1)
    x, y = (
        parts[:, :, columns].reshape(len(parts), -1) for columns in ([0, 2, 2, 0], [1, 1, 3, 3])
    )
    turned = np.stack(
        [x * np.cos(angles) - y * np.sin(angles), x * np.sin(angles) + y * np.cos(angles)], 1
    )
    low, high = world.FLOOR_RANGE[0] - turned.min(2), world.FLOOR_RANGE[1] - turned.max(2)
    return np.hstack([low + shares[:, :2] * (high - low), angles])


def checked_variations(vary: Unchecked) -> list[Variation]:
    """Check the option `vary`. The result has the order of `TRAITS`: shapes before goals."""
    if isinstance(vary, str):
        vary = [vary]
    if not isinstance(vary, Mapping | Sequence | Set | None):
        raise OptionError(f"vary must be a list of names, or a dict of ranges, not {vary!r}.")
    for name in vary or ():
        require_choice("A name in vary", name, TRAITS)
    given = vary if isinstance(vary, Mapping) else dict.fromkeys(vary or ())
    return [_checked(name, given[name]) for name in TRAITS if name in given]


def _checked(name: str, given: Unchecked) -> Variation:
    trait, is_shape = TRAITS[name], name == "block_shape"
    if given is None and name == "goal_pose":
        return Variation(name, None, False)
    given = (shapes.NAMES if is_shape else trait.usual) if given is None else given
    if (
        not isinstance(given, list | tuple | Set | np.ndarray)
        or not np.iterable(given)
        or not len(given)
    ):
        raise OptionError(
            f"vary[{name!r}] must be a range (low, high) or a list of choices, not {given!r}."
        )
    is_range = len(given) == 2 and not (is_shape or isinstance(given, Set))
    listed = sorted(given, key=repr) if isinstance(given, Set) else list(given)
    if is_range and name.endswith("_color"):
        listed = [[end] * 3 if np.isscalar(end) else end for end in listed]
    values = np.concatenate([checked_trait(name, one, 1) for one in listed])
    if is_range and (values[0] > values[1]).any():
        raise OptionError(
            f"vary[{name!r}] is the range {given!r}, whose low end is above its high end."
        )
    return Variation(name, values, is_range)
