"""Any number of Push-T episodes. The single env and the batch are both shells round this."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from envcore import DataError, OptionError
from envcore.batching import require_memory
from envcore.options import reject_unknown, require_array
from envcore.toolkit.archive import require_version
from envcore_pusht.engines.columns import from_columns, to_columns
from envcore_pusht.engines.interface import engine_class
from envcore_pusht.engines.scene import SCENE
from envcore_pusht.simulation import starts, streams
from envcore_pusht.simulation.observer import Observer
from envcore_pusht.simulation.snapshot import FORMAT_VERSION, Snapshot
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import Options

RESET_OPTIONS = ("reset_to_state", "local_state", "goal_pose")
_SMALL_OUTPUT_BYTES = 1500  # infos, spaces and observations without pixels, per env
_PIXEL_COPIES = 6  # two observations alive at once, and four arrays in Gymnasium's batched space
_STREAM_GAP = np.uint64(2)


class Simulation:
    def __init__(self, options: Options, num_envs: int) -> None:
        engine = engine_class(options.engine)
        width, height = options.obs_width_height
        pixel_bytes = 3 * width * height * _PIXEL_COPIES * ("pixels" in options.obs_type)
        require_memory(
            num_envs, SCENE.itemsize + engine.bytes_per_env + _SMALL_OUTPUT_BYTES + pixel_bytes
        )
        self.options = options
        self.everyone = np.arange(num_envs)
        self.scenes = np.zeros(num_envs, SCENE)
        self.scenes["goal"] = self._per_env("goal_pose", options.goal_pose, 3)
        self._fixed_starts = self._per_env("reset_to_state", options.reset_to_state, 5)
        self.engine = engine(options, self.scenes)
        self.observer = Observer(options, self.scenes, self.engine)
        self.started = False
        self._original_generator = np.random.RandomState(0)

    def _per_env(self, name: str, value: Any, width: int) -> Any:
        """One row for all envs, or one each, as a row per env."""
        if value is None and name != "goal_pose":
            return None
        shape = (len(self.scenes), width)
        rows = require_array(name, value, [(width,), shape], world.COORDINATE_LIMIT)
        return np.broadcast_to(rows, shape)

    def reset(
        self,
        rows: Array,
        seeds: Sequence[int | None] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        """Start new episodes. `seeds` and per-env options cover the whole batch."""
        given = {name: value for name, value in (options or {}).items() if value is not None}
        reject_unknown(options or {}, RESET_OPTIONS, "reset")
        fixed = self._per_env("reset_to_state", given.get("reset_to_state"), 5)
        local = self._per_env("local_state", given.get("local_state"), 5)
        if fixed is not None and local is not None:
            raise OptionError("Give reset_to_state or local_state, not both.")
        if "goal_pose" in given:
            self.scenes["goal"][rows] = self._per_env("goal_pose", given["goal_pose"], 3)[rows]

        seeded = self._seed(rows, seeds)
        if local is not None:
            states = starts.from_goal_frame(local[rows], self.scenes["goal"][rows])
        elif fixed is not None or self._fixed_starts is not None:
            states = np.ascontiguousarray((self._fixed_starts if fixed is None else fixed)[rows])
        else:
            states = self._draw_starts(rows, seeded)

        self.engine.place(rows, states)
        self.engine.score(rows)
        scenes = self.scenes
        scenes["max_coverage"][rows] = scenes["coverage"][rows]
        scenes["steps"][rows], scenes["awaits_reset"][rows], scenes["target"][rows] = (
            0,
            False,
            np.nan,
        )
        self.observer.draw_visibility(rows)
        self.started = True

    def _seed(self, rows: Array, seeds: Sequence[int | None] | None) -> dict[int, int]:
        """Restart the streams of envs that got a seed. Returns the seeds by place in `rows`."""
        if not self.started:
            entropy = np.random.default_rng().integers(2**64, size=(len(rows), 4), dtype=np.uint64)
            self._set_streams(rows, entropy | np.array([0, 0, 0, 1], np.uint64))
        if seeds is None:
            return {}
        seeded = {
            place: seed
            for place, row in enumerate(rows.tolist())
            if (seed := seeds[row]) is not None
        }
        if seeded:
            words = np.array([streams.seeded_words(seed) for seed in seeded.values()], np.uint64)
            self._set_streams(rows[list(seeded)], words)
        return seeded

    def _set_streams(self, rows: Array, words: Array) -> None:
        self.scenes["mask_stream"][rows] = words
        if not self.options.like_gym_pusht:
            words[:, 3] += _STREAM_GAP  # another increment, so that starts do not echo masks
        self.scenes["start_stream"][rows] = words

    def _draw_starts(self, rows: Array, seeded: dict[int, int]) -> Array:
        states = np.empty((len(rows), 5))
        streams.draw_starts(self.scenes, rows, self.options.like_gym_pusht, states)
        if not self.options.like_gym_pusht:
            for place, seed in seeded.items():
                if seed <= starts.LARGEST_ORIGINAL_SEED:
                    states[place] = starts.original_start(self._original_generator, seed)
        return states

    def step(self, rows: Array, actions: Array) -> None:
        self.engine.advance(rows, actions)
        self.observer.draw_visibility(rows)

    def idle(self) -> None:
        """A step without physics."""
        self.scenes["contact_points"] = 0
        self.scenes["steps"] += 1
        self.observer.draw_visibility(self.everyone)

    def set_goal(self, pose: Any) -> None:
        self.scenes["goal"] = self._per_env("goal_pose", pose, 3)
        if self.started:
            self.engine.score(self.everyone)

    def _physics_settings(self) -> dict[str, Any]:
        options = self.options
        settings = {
            "engine": options.engine,
            "block_cog": list(options.block_cog or world.BLOCK_COG),
            "damping": options.damping or 0.0,
            "solid_walls": options.solid_walls,
        }
        if options.engine == "pymunk":  # which places the start again
            settings["legacy"] = options.legacy
        return settings

    def save(self) -> Snapshot:
        arrays = {**to_columns(self.scenes, "scene"), **self.engine.save()}
        return Snapshot(
            self._physics_settings(), {**arrays, "visible": self.observer.visible.copy()}
        )

    def restore(self, snapshot: Snapshot) -> None:
        self._check_fits(snapshot)
        sources = self.everyone % len(snapshot)
        scenes = from_columns(snapshot.arrays, "scene", SCENE)
        self.engine.restore(snapshot.arrays, sources)
        np.take(scenes, sources, out=self.scenes)
        visible = snapshot.arrays.get("visible")
        fits = visible is not None and visible.shape[1:] == self.observer.visible.shape[1:]
        self.observer.visible[:] = snapshot.arrays["visible"][sources] if fits else True
        self.started = True

    def _check_fits(self, snapshot: Snapshot) -> None:
        if not isinstance(snapshot, Snapshot):
            raise DataError(f"set_state takes what get_state returned, not {type(snapshot)}.")
        require_version(snapshot.version, FORMAT_VERSION, "The snapshot")
        for name, value in self._physics_settings().items():
            if (theirs := snapshot.settings.get(name)) != value:
                raise DataError(
                    f"The snapshot was taken with {name}={theirs!r}, but this env has "
                    f"{name}={value!r}. Make the env with the same options."
                )
        if len(snapshot) not in (1, len(self.scenes)):
            raise DataError(
                f"The snapshot holds {len(snapshot)} envs, but there are {len(self.scenes)} here. "
                "Pick one with snapshot[i]."
            )

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles go through a snapshot, whose format is versioned."""
        return {
            "options": self.options,
            "goals": self.scenes["goal"].copy(),
            "snapshot": self.save() if self.started else None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        Simulation.__init__(self, state["options"], len(state["goals"]))
        self.set_goal(state["goals"])
        if state["snapshot"] is not None:
            self.restore(state["snapshot"])
