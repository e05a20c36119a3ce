"""Appends episodes to a store, so that a kill harms nothing stored."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from envcore import DataError, OutputError
from envcore.toolkit.aliases import OptionDict, OptionMap
from envcore.toolkit.atomic import PathLike, atomic_folder, reporting_write_errors, user_path
from envcore_pusht.data import layout, writing
from envcore_pusht.data.collecting import episode_rows
from envcore_pusht.data.files import GROUP_FILES
from envcore_pusht.data.inspection import other_arrays
from envcore_pusht.data.mark import Mark, all_settings, checked_settings
from envcore_pusht.data.picture_check import check_pictures
from envcore_pusht.data.reading import Demos, load_demos
from envcore_pusht.data.replay import replay
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import require_side

_ELSEWHERE = "Record into another path."


class Recorder:
    """Appends to a store, which it creates if need be, and holds against other writers.

    `settings` are the env's options for new episodes: a new store's are `options`, and an existing
    one keeps its own. `shapes` are those of its rows.
    """

    def __init__(
        self,
        path: PathLike,
        source: str,
        first_seed: int | None = None,
        options: OptionMap | None = None,
        size: int | None = None,
    ) -> None:
        self.path, given = user_path(path).resolve(), checked_settings(options or {})
        size = size if size is None else require_side("size", size)
        self._lock = writing.lock_store(self.path)
        try:
            if not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir())):
                self._create(Mark(source, first_seed or 0), given, size or layout.IMAGE_SIZE)
            self._open(source, first_seed, given, size)
        except BaseException:
            self.close()
            raise

    def _create(self, mark: Mark, given: OptionDict, size: int) -> None:
        shapes = {**writing.RECORDED_SHAPES, "img": (size, size, 3)}
        options, types = all_settings({"legacy": True, **given}), writing.usual_types(shapes)
        stored = Mark(mark.source, mark.first_seed, options=options, types=types).to_json()
        with atomic_folder(self.path) as draft:
            writing.create_store(draft, shapes, {layout.ATTRIBUTE: stored})

    def _open(
        self, source: str, first_seed: int | None, given: OptionDict, size: int | None
    ) -> None:
        if not any((self.path / file).is_file() for file in GROUP_FILES):
            raise OutputError(f"{self.path} is not a store's own folder. Choose another path.")
        demos = load_demos(self.path)
        _require_extensible(demos, size)
        stored_source = demos.source or "teleoperation"
        if stored_source != source or first_seed not in (None, demos.first_seed):
            raise DataError(
                f"{self.path} holds episodes made by {stored_source} from seed {demos.first_seed}; "
                "adding these would mislabel them. Choose another path."
            )
        if demos.mark and "legacy" in demos.settings:
            self.settings, self._mark = (
                all_settings(demos.settings),
                demos.attributes[layout.ATTRIBUTE],
            )
            self._mark = {k: v for k, v in self._mark.items() if k != "whole_episodes"}
        else:
            self.settings = _found_settings(demos, given)
            types = demos.mark.types if demos.mark else {}
            self._mark = Mark(
                demos.source, demos.first_seed, len(demos), self.settings, types
            ).to_json()
        for name in (name for name in given if given[name] != self.settings[name]):
            raise DataError(
                f"{self.path} holds episodes with {name}={self.settings[name]}, not {given[name]}. "
                f"Leave that option out, or: {_ELSEWHERE}"
            )
        self.episodes, self._steps, self.shapes = len(demos), demos.steps, demos.shapes
        self._first_seed = demos.first_seed
        if demos.is_unfinished:
            writing.drop_unfinished_episode(demos)
        with reporting_write_errors(self.path):
            self._group = writing.open_for_writing(self.path)

    @property
    def next_seed(self) -> int:
        """The seed of the episode that is to be appended next."""
        return self._first_seed + self.episodes

    @property
    def picture_shape(self) -> Sequence[int]:
        """The shape of the store's pictures."""
        return tuple(self.shapes.get("img", (1, 1)))

    def append_actions(self, actions: Sequence[Array]) -> None:
        """Append the episode that these actions give from `next_seed`."""
        self.append(episode_rows(self.next_seed, actions, self.settings, self.picture_shape))

    def append(self, episode: Mapping[str, Array]) -> None:
        """Append an episode's rows. If the process is killed meanwhile, earlier episodes stay."""
        steps = self._steps + len(episode["action"])
        columns = {name: np.asarray(episode[name]) for name in self.shapes}
        columns["episode_ends"] = np.array([steps])
        arrays = {name: self._group[layout.key_of(name)] for name in columns}
        for name, rows in columns.items():
            dtype = arrays[name].dtype
            if rows.shape[1:] != arrays[name].shape[1:] or (
                dtype.kind != "f" and (rows.astype(dtype) != rows).any()
            ):
                raise DataError(f"{self.path}: {name} cannot hold the episode's rows. {_ELSEWHERE}")
        with reporting_write_errors(self.path):
            self._group.attrs[layout.ATTRIBUTE] = {**self._mark, "whole_episodes": self.episodes}
            for name, rows in columns.items():
                writing.extend(
                    arrays[name], self.episodes if name == "episode_ends" else self._steps, rows
                )
            self._group.attrs[layout.ATTRIBUTE] = self._mark
        self.episodes, self._steps = self.episodes + 1, steps

    def close(self) -> None:
        """Release the store to other writers."""
        self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _require_extensible(demos: Demos, size: int | None) -> None:
    """Refuse a store whose arrays we could not fill for a new episode."""
    if others := other_arrays(demos):
        raise DataError(
            f"{demos.path} also has {', '.join(others)}, which we could not fill for a new "
            f"episode. {_ELSEWHERE}"
        )
    for name, shape in demos.shapes.items():
        demos.check(name)
        dtype = demos.read(name, 0, 0).dtype
        needed = {"img": np.uint8, "n_contacts": np.int8}.get(name, np.float32)
        holds_it = np.can_cast(needed, dtype) or (name == "n_contacts" and dtype.kind == "u")
        if not holds_it or (needed is np.float32 and dtype.kind != "f"):
            raise DataError(
                f"{demos.path}: data/{name} is {dtype}, which would round ours. {_ELSEWHERE}"
            )
        wanted = (
            ((size, size, 3) if size else shape) if name == "img" else writing.RECORDED_SHAPES[name]
        )
        if shape != wanted:
            raise DataError(
                f"{demos.path}: rows of data/{name} are {shape}, not {wanted}. {_ELSEWHERE}"
            )


def _found_settings(demos: Demos, given: OptionDict) -> OptionDict:
    """Infer the settings of another team's store from its episodes and pictures."""
    if not len(demos):
        return all_settings({"legacy": True, **demos.settings, **given})
    result, check = replay(demos, options=given), check_pictures(demos, given)
    if result.followed.mean() < 0.5:
        raise DataError(
            f"Most episodes of {demos.path} do not replay, so ours would follow other physics. "
            "Find its settings with envcore-pusht replay, and give them with --option."
        )
    if check and check.doubt:
        raise DataError(f"Our pictures would not match those of {demos.path}: {check}")
    orders = Counter(order for order in result.orders if order is not None)
    found: OptionDict = {"legacy": bool(orders) and orders.most_common(1)[0][0]}
    found |= {"pygame_version": check.pygame_version} if check else {}
    return all_settings({**found, **demos.settings, **given})
