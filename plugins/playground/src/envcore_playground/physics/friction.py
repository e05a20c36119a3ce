"""Which geoms' friction a model's contacts read.

A contact takes its friction from an explicit `<pair>` if there is one, else from the geom of higher
priority, and else the larger of the two geoms'.
"""

import itertools
from collections.abc import Collection, Iterable

import mujoco
import numpy as np
from numpy.typing import NDArray

from envcore.toolkit.aliases import NumpyArray
from envcore_playground.physics.fields import element_names

_COEFFICIENTS = {1: 0, 3: 1, 4: 2, 6: 3}  # by condim: how many of sliding, torsional and rolling
_MOST_NAMED = 6


class Contacts:
    """The pairs of a model's geoms that can touch with friction, other than explicit pairs."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        explicit = {frozenset(two) for two in zip(model.pair_geom1, model.pair_geom2, strict=True)}
        colliding = np.flatnonzero(model.geom_contype | model.geom_conaffinity).tolist()
        self._pairs = [
            two
            for two in itertools.combinations(colliding, 2)
            if frozenset(two) not in explicit and can_touch(model, *two) and self._used(two)
        ]

    def why_never_read(self, geoms: NDArray[np.intp]) -> str | None:
        """Say why no contact reads these geoms' friction, if none does."""
        touching = self._touching(geoms)
        if any(set(self._deciding(two)) & set(geoms) for two in touching):
            return None
        if pairs := self._explicit_pairs(geoms):
            return f"its contacts are explicit pairs, which ignore it. Change {pairs}"
        if touching:
            others = self._listed("geom_friction", {self._deciding(two)[0] for two in touching})
            return f"the geoms that it touches have a higher priority. Change {others}"
        return "it touches nothing with friction. Name a geom that does"

    def why_masked(self, before: NumpyArray, geoms: NDArray[np.intp]) -> str | None:
        """Say why a change to these geoms shows in no contact, alone or with the other changes."""
        after, touching = self._model.geom_friction, self._touching(geoms)
        if np.array_equal(before[geoms], after[geoms]):
            return None
        for base, other in ((before, after), (after, before)):
            mixed = np.array(base)
            mixed[geoms] = other[geoms]
            if any((self._of(two, base) != self._of(two, mixed)).any() for two in touching):
                return None
        used = max(map(self._used, touching))
        if np.array_equal(before[geoms, :used], after[geoms, :used]):
            return f"its contacts read only the first {used} of its numbers. Change those"
        others = {geom for two in touching for geom in self._deciding(two)} - set(geoms)
        listed = self._listed("geom_friction", others)
        return f"a contact takes the larger friction of its two geoms. Also change {listed}"

    def why_partly_read(
        self, geoms: NDArray[np.intp], changed_pairs: Collection[int]
    ) -> str | None:
        """Say which explicit pairs would keep their friction, though these geoms' is changed."""
        if pairs := self._explicit_pairs(geoms, changed_pairs):
            return f"it does not reach explicit pairs. Also give {pairs}, even if unchanged"
        return None

    def _touching(self, geoms: NDArray[np.intp]) -> list[tuple[int, int]]:
        return [two for two in self._pairs if two[0] in geoms or two[1] in geoms]

    def _deciding(self, two: tuple[int, int]) -> list[int]:
        priority = self._model.geom_priority
        return [geom for geom in two if priority[geom] == priority[list(two)].max()]

    def _used(self, two: tuple[int, int]) -> int:
        return _COEFFICIENTS[self._model.geom_condim[self._deciding(two)].max()]

    def _of(self, two: tuple[int, int], frictions: NumpyArray) -> NumpyArray:
        return np.array(frictions[self._deciding(two)].max(axis=0)[: self._used(two)])

    def _explicit_pairs(self, geoms: NDArray[np.intp], but: Collection[int] = ()) -> str:
        model = self._model
        is_theirs = np.isin(model.pair_geom1, geoms) | np.isin(model.pair_geom2, geoms)
        is_theirs[list(but)] = False
        return self._listed("pair_friction", np.flatnonzero(is_theirs & (model.pair_dim > 1)))

    def _listed(self, field: str, elements: Iterable[int]) -> str:
        names = element_names(self._model, field)
        keys = [f"{field}.{names[element]}" for element in sorted(elements)]
        return ", ".join(keys[:_MOST_NAMED]) + (" and more" if len(keys) > _MOST_NAMED else "")


def can_touch(model: mujoco.MjModel, first: int, second: int) -> bool:
    """Apply MuJoCo's filters: the geoms' bits, excluded bodies, and parents and children."""
    kinds, affinities = model.geom_contype, model.geom_conaffinity
    if not (kinds[first] & affinities[second] or kinds[second] & affinities[first]):
        return False
    low, high = sorted(model.geom_bodyid[[first, second]].tolist())
    welds = model.body_weldid[[low, high]]
    if welds[0] == welds[1] or (low << 16) + high in model.exclude_signature:
        return False
    are_kin = welds.all() and (model.body_weldid[model.body_parentid[welds]] == welds[::-1]).any()
    keeps_kin = model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_FILTERPARENT)
    return bool(keeps_kin or not are_kin)
