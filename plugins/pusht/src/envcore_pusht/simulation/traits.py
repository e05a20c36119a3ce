"""Sets what may differ between envs: by an option, at a reset, or by a draw."""

from collections.abc import Collection, Mapping

import numpy as np

from envcore import OptionError
from envcore.toolkit.aliases import OptionMap
from envcore_pusht.engines.scene import fit_geometry
from envcore_pusht.task import shapes
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.family import TRAITS, checked_trait
from envcore_pusht.task.options import Options

_SHAPE_NAMES = np.array(shapes.NAMES, object)
_LASTING = (*TRAITS, "has_own_scale")


class Traits:
    """Writes each env's traits into its scene.

    `corner_count` is the block's number of corners where observations list them, and else 0.
    `own` keeps the envs' own traits while a snapshot's are in their place, and is else `None`.
    """

    def __init__(self, options: Options, scenes: Array) -> None:
        self._options, self._scenes = options, scenes
        self.corner_count = 0
        self.own: dict[str, Array] | None = None
        self._is_lent = np.zeros(len(scenes), bool)
        given = {name: getattr(options, name) for name in TRAITS}
        values = self.checked(
            {k: v for k, v in given.items() if (k, v is None) != ("block_scale", True)}
        )
        drawn = [one.values for one in options.variations if one.name == "block_shape"]
        possible = values["block_shape"] if not drawn or drawn[0] is None else drawn[0]
        if options.obs_type == "environment_state_agent_pos":
            self.corner_count = 4 * int(shapes.PART_COUNTS[possible[0]])
            self.require_same_length(possible)
        self.assign(np.arange(len(scenes)), values)
        scenes["goal"] = scenes["goal_pose"]

    def checked(self, given: OptionMap) -> dict[str, Array]:
        """Check the given values that are traits, and return each with a row per env."""
        values = {
            k: checked_trait(k, v, len(self._scenes)) for k, v in given.items() if k in TRAITS
        }
        if "block_shape" in values:
            self.require_same_length(values["block_shape"])
        return values

    def require_same_length(self, shape_indexes: Array) -> None:
        """Refuse shapes that would change the length of the observation."""
        if self.corner_count and (4 * shapes.PART_COUNTS[shape_indexes] != self.corner_count).any():
            raise OptionError(
                "environment_state lists the block's corners, so its length would depend on the "
                'shape. Where shapes vary, use obs_type="keypoints".'
            )

    def assign(self, rows: Array, values: Mapping[str, Array]) -> None:
        """Set checked traits for the envs in `rows`."""
        for name, column in values.items():
            self._set(rows, name, column[rows])

    def _set(self, rows: Array, name: str, values: Array) -> None:
        self._scenes[name][rows] = values
        if name == "block_scale":
            self._scenes["has_own_scale"][rows] = True
        if name in ("block_shape", "block_scale"):
            fit_geometry(self._scenes, rows, self._options.block_cog)
        if self.own is not None:
            self.own[name][rows] = values
            self.own["has_own_scale"][rows] |= name == "block_scale"

    def set_aside(self) -> None:
        """Keep the envs' own traits, before a snapshot's take their place."""
        if self.own is None:
            self.own = {name: self._scenes[name].copy() for name in _LASTING}
        self._is_lent[:] = True

    def overridden(self) -> list[str]:
        """Name the traits in which an env now differs from its own, apart from those that vary."""
        own, scenes = self.own, self._scenes
        if own is None:
            return []
        skipped = {variation.name for variation in self._options.variations}
        if not (own["has_own_scale"].any() or scenes["has_own_scale"].any()):
            skipped.add("block_scale")  # it only follows the shape
        return [one for one in TRAITS if one not in skipped and (own[one] != scenes[one]).any()]

    def take_back(self, rows: Array) -> None:
        """Give these envs their own traits again, if a snapshot's have taken their place."""
        if self.own is None:
            return
        for name, values in self.own.items():
            self._scenes[name][rows] = values[rows]
        fit_geometry(self._scenes, rows, self._options.block_cog)
        self._is_lent[rows] = False
        if not self._is_lent.any():
            self.own = None

    def draw(self, rows: Array, given: Collection[str]) -> None:
        """Draw the varied traits for new episodes, apart from those that their reset was given."""
        scenes = self._scenes
        keys, episodes = scenes["variation_key"][rows], scenes["episode"][rows]
        for variation in self._options.variations:
            if variation.name not in given:
                self._set(
                    rows, variation.name, variation.draw(keys, episodes, scenes["parts"][rows])
                )
        scenes["episode"][rows] += 1

    def drawn(self, rows: Array) -> dict[str, Array]:
        """Return the present values of the varied traits, for `info["variation"]`."""
        values = {one.name: self._scenes[one.name][rows] for one in self._options.variations}
        if "block_shape" in values:
            values["block_shape"] = _SHAPE_NAMES[values["block_shape"]]
        return values
