"""Opens a store read-only, checks it, and hands out its episodes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from envcore import DataError, OptionError
from envcore.options import require_int
from envcore.toolkit.aliases import OptionDict, OptionMap
from envcore.toolkit.atomic import PathLike, user_path
from envcore_pusht.data import layout
from envcore_pusht.data.files import REMEDY
from envcore_pusht.data.mark import SETTINGS, Mark, checked_settings, read_mark
from envcore_pusht.data.store import open_store
from envcore_pusht.task import starts, world
from envcore_pusht.task.array_types import Array

TOLERANCE = 0.001  # pixels; float32 storage alone accounts for a tenth of it


def gaps(states: Array, stored: Array) -> Array:
    """Return the largest difference in each row, comparing angles the short way round."""
    gap = states - stored
    gap[..., 4] = (gap[..., 4] + math.pi) % math.tau - math.pi
    return np.asarray(np.abs(gap).max(axis=-1))


@dataclass(frozen=True)
class Episode:
    """One demonstration. Row t holds the observation before action t.

    An array that the store lacks is `None`. So is `seed`, unless the store states it or it
    reproduces the first state.
    """

    seed: int | None
    state: Array
    action: Array
    keypoint: Array | None = None
    n_contacts: Array | None = None
    img: Array | None = None

    def __len__(self) -> int:
        return len(self.action)


def load_demos(path: PathLike, images: bool = False) -> "Demos":
    """Open a store, a zip of it, or the folder that holds it. `images` adds them to episodes."""
    return Demos(path, images)


class Demos:
    """A sequence of episodes. `shapes` has the shape of one row of each array that is there.

    `settings` are the env's options that its attributes state, and `unusable_settings` says why
    any other cannot be used. `surplus_rows` lie past the last episode, where a recorder was killed.
    """

    def __init__(
        self, path: PathLike, images: bool = False, may_be_unfinished: bool = False
    ) -> None:
        self.path = user_path(path)
        self.store = self._store = open_store(self.path)
        self.attributes = self._store.attributes()
        self.mark = read_mark(self.attributes, self.path)
        self._mark = self.mark or Mark()
        self.first_seed, self.source = self._mark.first_seed, self._mark.source
        self.unusable_settings: dict[str, str] = {}
        self.settings = self._stated_settings()
        self.is_unfinished = self._mark.whole_episodes is not None
        self.episode_ends = self._read_episode_ends()
        self.lengths = np.diff(self.episode_ends, prepend=0)
        self.steps = int(self.lengths.sum())
        found = {name: self._store.array(f"data/{name}") for name in layout.ROW_SHAPES}
        self._arrays = {name: array for name, array in found.items() if array is not None}
        self.shapes = {name: array.shape[1:] for name, array in self._arrays.items()}
        self._check_shapes(may_be_unfinished or self.is_unfinished)
        self.surplus_rows = max(array.shape[0] for array in self._arrays.values()) - self.steps
        self._generator = np.random.RandomState(0)
        self._names = [name for name in self._arrays if name != "img"]
        if images:
            self._names.append("img")
        self._checked: set[str] = set()
        self._whole: dict[str, Array] = {}
        for name in self._names:
            self.check(name)

    def __len__(self) -> int:
        return len(self.episode_ends)

    def __iter__(self) -> Iterator[Episode]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Episode:
        index = range(len(self))[index]
        stop = int(self.episode_ends[index])
        start = stop - int(self.lengths[index])
        rows = {name: self._rows(name, start, stop) for name in self._names}
        is_seeded = self.order_of_start(index, self.settings) is not None
        return Episode(self.first_seed + index if is_seeded else None, **rows)

    def order_of_start(self, index: int, settings: OptionMap) -> bool | None:
        """Find the value of `legacy` with which an episode's seed gives its start, if any."""
        stated, seed = settings.get("legacy"), self.first_seed + index
        if self.mark and index >= self.mark.unseeded_episodes:
            return bool(stated)
        if self.mark and stated == self.settings.get("legacy"):
            stated = None  # the mark's order is that of the episodes that we added
        if seed > starts.LARGEST_ORIGINAL_SEED:
            return None
        first_row = int(self.episode_ends[index] - self.lengths[index])
        stored = self._rows("state", first_row, first_row + 1)[0]
        start, cog = (
            starts.original_start(self._generator, seed),
            settings.get("block_cog") or world.BLOCK_COG,
        )
        for legacy in (True, False) if stated is None else (stated,):
            if gaps(starts.as_placed(start, legacy, cog), stored) <= TOLERANCE:
                return bool(legacy)
        return None

    def _stated_settings(self) -> OptionDict:
        """Read the env's options from our mark, or from attributes that have their names."""
        if self.mark:
            try:
                return checked_settings(self.mark.options)
            except OptionError as error:
                raise DataError(f"{self.path} states a setting that cannot be: {error}") from error
        settings: OptionDict = {}
        for name in (name for name in SETTINGS if name in self.attributes):
            try:
                settings = checked_settings({**settings, name: self.attributes[name]})
            except OptionError as error:
                self.unusable_settings[name] = str(error)
        return settings

    def _rows(self, name: str, start: int, stop: int) -> Array:
        if name == "img":
            return self.read(name, start, stop)
        if name not in self._whole:
            self._whole[name] = self.read(name)
        return self._whole[name][start:stop].copy()

    def read(self, name: str, start: int = 0, stop: int | None = None) -> Array:
        """Read rows of one array, across episodes, in the type that they are stored in."""
        self.check(name)
        try:
            rows = np.asarray(self._arrays[name][slice(*slice(start, stop).indices(self.steps))])
        except Exception as error:  # each codec has errors of its own
            raise self._store.damaged(f"data/{name}, from row {start}", error) from error
        if not np.isfinite(rows).all():
            row = start + int(np.argwhere(~np.isfinite(rows))[0, 0])
            raise DataError(f"{self.path}: row {row} of data/{name} is not finite. {REMEDY}")
        return rows

    def padded(self, pad_to: int | None = None) -> dict[str, Array]:
        """Return each array as (episodes, steps, ...), zero-padded, and a `mask` of real steps.

        `steps` is `pad_to`, or the longest episode's length if that is more.
        """
        least = 0 if pad_to is None else require_int("pad_to", pad_to, minimum=1)
        mask = np.arange(self.lengths.max(initial=least)) < self.lengths[:, None]
        arrays = {"mask": mask}
        for name in self._names:
            rows = self.read(name)
            arrays[name] = np.zeros((*mask.shape, *rows.shape[1:]), rows.dtype)
            arrays[name][mask] = rows
        return arrays

    def _read_episode_ends(self) -> Array:
        name = layout.EPISODE_ENDS
        array = self._store.array(name)
        if array is None or array.ndim != 1:
            raise DataError(f"{self.path} has no list {name}, so it is not a Push-T store.")
        for key, _ in self._store.absent_chunks(name, array, array.shape[0]):
            raise self._missing(key)
        try:
            ends = np.asarray(array[: self._mark.whole_episodes])
        except Exception as error:
            raise self._store.damaged(name, error) from error
        wrong = np.flatnonzero(
            ~(np.diff(ends.astype(float), prepend=0) > 0) | (ends % 1 != 0) | (ends > 2**62)
        )
        if len(wrong):
            raise DataError(
                f"{self.path}: {name} must be whole numbers that increase, but entry {wrong[0]} "
                f"is {ends[wrong[0]]}. {REMEDY}"
            )
        return ends.astype(np.int64)

    def _check_shapes(self, may_be_unfinished: bool) -> None:
        for name in layout.REQUIRED:
            if name not in self._arrays:
                raise DataError(f"{self.path} has no data/{name}, so it is not a Push-T store.")
        for name, array in self._arrays.items():
            if not layout.row_fits(name, array.shape[1:]):
                raise DataError(
                    f"{self.path}: rows of data/{name} have shape {array.shape[1:]}, but Push-T's "
                    f"have {layout.ROW_SHAPES[name]}."
                )
            surplus = array.shape[0] - self.steps
            if surplus < 0 or (surplus > 0 and not may_be_unfinished):
                repair = "If its recorder was killed, run envcore-pusht inspect --repair. Else: "
                remedy = repair + REMEDY if surplus > 0 else REMEDY
                raise DataError(
                    f"{self.path}: data/{name} has {array.shape[0]} rows, but "
                    f"{layout.EPISODE_ENDS} ends at {self.steps}. {remedy}"
                )
        for name, array in {
            **self._arrays,
            "episode_ends": self._store.array(layout.EPISODE_ENDS),
        }.items():
            written = self._mark.types.get(name, array.dtype.str)
            described = self._store.description(layout.key_of(name))
            if described.get("filters") == layout.FILTERS and described["dtype"] != written:
                raise DataError(
                    f"{self.path}: {name} was written as {written}, but claims to be "
                    f"{described['dtype']}. {REMEDY}"
                )

    def check(self, name: str) -> None:
        """Raise unless the array is there, with all its chunks."""
        if name not in self._arrays:
            raise DataError(f"{self.path} has no data/{name}; it has {', '.join(self._arrays)}.")
        if name not in self._checked:
            for key, rows in self._store.absent_chunks(
                f"data/{name}", self._arrays[name], self.steps
            ):
                if not self.may_be_zeros(name, key, rows):
                    raise self._missing(key)
            self._checked.add(name)

    def may_be_zeros(self, name: str, key: str, rows: slice) -> bool:
        """Return whether the states allow a chunk to be all zeros, which zarr would leave out."""
        if name not in ("n_contacts", "action") or self._was_written_by_us(name, rows):
            return False
        state = self.read("state", rows.start, rows.stop)
        within_episode = ~np.isin(np.arange(1, len(state)) + rows.start, self.episode_ends)
        before, after = state[:-1][within_episode], state[1:][within_episode]
        if name == "action":  # a target at the origin draws the agent in, fast
            drawn_in = np.hypot(*after[:, :2].T) <= 0.9 * np.hypot(*before[:, :2].T) + 1e-3
            return bool(drawn_in.size and drawn_in.mean() > 0.5)
        if (np.abs(after - before)[:, 2:4] > 1).any():
            raise DataError(
                f"{self.path}: the chunk {key} is missing, though the block moves in those steps. "
                f"If the store never counted contacts, delete data/n_contacts. Else: {REMEDY}"
            )
        return True

    def _was_written_by_us(self, name: str, rows: slice) -> bool:
        """Tell whether we wrote a chunk. We write every one, also of zeros."""
        if self._store.description(layout.key_of(name)).get("filters") == layout.FILTERS:
            return True
        theirs = self.lengths[: self._mark.unseeded_episodes].sum()
        return self.mark is not None and bool(rows.start >= theirs)

    def _missing(self, key: str) -> DataError:
        return DataError(f"{self.path}: the chunk {key} is missing. {REMEDY}")
