"""Runs any number of Push-T episodes. The single env and the batch are both built on this."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from envcore import BatchTooLargeError, DataError, OptionError
from envcore.batching import require_memory
from envcore.options import reject_unknown, require_array
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked
from envcore.toolkit.archive import require_version
from envcore_pusht.engines.interface import engine_class
from envcore_pusht.engines.scene import SCENE, begin_episodes, copies_of
from envcore_pusht.simulation import goal_reaching, seeding, streams
from envcore_pusht.simulation.observer import Observer
from envcore_pusht.simulation.snapshot import FORMAT_VERSION, Snapshot
from envcore_pusht.simulation.stored_scenes import checked_scenes, current_arrays, scene_columns
from envcore_pusht.simulation.traits import Traits
from envcore_pusht.task import starts, world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.family import RESET_TRAITS
from envcore_pusht.task.options import Options
from envcore_pusht.task.shapes import DEFAULT_SCALES
from envcore_pusht.task.variation import keys_of

RESET_OPTIONS = ("reset_to_state", "local_state", *RESET_TRAITS)
_GOAL_RESET_OPTIONS = (*RESET_OPTIONS, "state", "goal_state")
_SMALL_OUTPUT_BYTES = 1500  # infos, spaces and observations without pixels, per env
_PIXEL_COPIES = 8  # while Gymnasium builds its batched space, which then keeps four
_STREAM_GAP = np.uint64(2)


class Simulation:
    """The scenes, engine and observer of some envs. `everyone` has the indexes of them all."""

    def __init__(self, options: Options, num_envs: int) -> None:
        engine = engine_class(options.engine)
        width, height = options.obs_width_height
        self._picture_bytes = 3 * width * height if "pixels" in options.obs_type else 0
        own_bytes = SCENE.itemsize + engine.bytes_per_env + _SMALL_OUTPUT_BYTES
        require_memory(num_envs, own_bytes + self._picture_bytes * _PIXEL_COPIES)
        self.options = options
        self.everyone = np.arange(num_envs)
        self.scenes = np.zeros(num_envs, SCENE)
        self.scenes["legacy"] = options.legacy
        self.traits = Traits(options, self.scenes)
        self._fixed_starts = self.states("reset_to_state", options.reset_to_state)
        self.engine = engine(options, self.scenes)
        self.observer = Observer(options, self.scenes, self.engine, self.traits.corner_count)
        self.started = False
        self._original_generator = np.random.RandomState(0)

    def states(self, name: str, value: Unchecked, widths: Sequence[int] = (5,)) -> Array | None:
        """Check a state for all envs, or one for each, and pad it to seven numbers per env."""
        if value is None:
            return None
        count = len(self.scenes)
        allowed = [shape for width in widths for shape in ((width,), (count, width))]
        given = require_array(name, value, allowed, world.COORDINATE_LIMIT)
        states = np.zeros((count, 7))
        states[:, : given.shape[-1]] = given
        return states

    def reset(
        self,
        rows: Array,
        seeds: Sequence[int | None] | None = None,
        options: OptionMap | None = None,
        legacy: bool | None = None,
    ) -> None:
        """Start new episodes. `seeds` and per-env options cover the whole batch.

        An autoreset gives no `seeds`, and so goes on with the traits of a snapshot.
        """
        given = self._known(options or {})
        traits = self.traits.checked(given)
        fixed = self.states("reset_to_state", given.get("reset_to_state"))
        fixed = self.states("state", given.get("state"), (5, 7)) if fixed is None else fixed
        local = self.states("local_state", given.get("local_state"))
        goals = self.states("goal_state", given.get("goal_state"), (5, 7))
        if len(named := given.keys() & {"reset_to_state", "local_state", "state"}) > 1:
            raise OptionError(f"Give {' or '.join(sorted(named, reverse=True))}, not both.")

        scenes, seeded = self.scenes, self._seed(rows, seeds)
        if seeds is not None:
            self.traits.take_back(rows)
        self.traits.assign(rows, traits)
        if self.options.variations:
            self.traits.draw(rows, traits)
        begin_episodes(scenes, rows, self.options.legacy if legacy is None else legacy)
        if local is not None:
            states = np.zeros((len(rows), 7))
            states[:, :5] = starts.from_goal_frame(local[rows], scenes["goal"][rows])
        elif (fixed := self._fixed_starts if fixed is None else fixed) is not None:
            states = fixed[rows]
        else:
            states = self._draw_starts(rows, seeded)
        if self.options.reaches_goal_state:
            goals = self._draw_starts(rows, {}) if goals is None else goals[rows]
            scenes["goal_state"][rows] = goal_reaching.as_goal(goals)

        self.engine.place(rows, states)
        self.engine.score(rows)
        scenes["max_coverage"][rows] = scenes["coverage"][rows]
        self.observer.draw_visibility(rows)
        self.started = True

    def _known(self, options: OptionMap) -> OptionDict:
        """Keep the reset options that are set, and refuse unknown ones."""
        known = _GOAL_RESET_OPTIONS if self.options.reaches_goal_state else RESET_OPTIONS
        if not self.options.like_gym_pusht:  # which ignores what it does not know
            if options.keys() & {"variation", "variation_values"}:
                raise OptionError(
                    "variation and variation_values are stable-worldmodel's reset options. Make "
                    'this env with vary=["block_shape", ...] instead.'
                )
            reject_unknown(options, known, "reset")
        return {
            name: value for name, value in options.items() if name in known and value is not None
        }

    def _seed(self, rows: Array, seeds: Sequence[int | None] | None) -> dict[int, int]:
        """Restart the streams of envs that got a seed. Returns the seeds by place in `rows`."""
        if not self.started:
            entropy = np.random.default_rng().integers(2**64, size=(len(rows), 5), dtype=np.uint64)
            self._set_streams(
                rows, entropy[:, :4] | np.array([0, 0, 0, 1], np.uint64), entropy[:, 4]
            )
        if seeds is None or seeds.count(None) == len(seeds):
            return {}
        seeded = {
            place: seed
            for place, row in enumerate(rows.tolist())
            if (seed := seeds[row]) is not None
        }
        if seeded:
            words = seeding.streams_of(list(seeded.values()))
            self._set_streams(rows[list(seeded)], words, keys_of(list(seeded.values())))
        return seeded

    def _set_streams(self, rows: Array, words: Array, keys: Array) -> None:
        self.scenes["mask_stream"][rows] = words
        if not self.options.like_gym_pusht:
            words[:, 3] += _STREAM_GAP  # another increment, so that starts do not echo masks
        self.scenes["start_stream"][rows] = words
        self.scenes["variation_key"][rows], self.scenes["episode"][rows] = keys, 0

    def _draw_starts(self, rows: Array, seeded: dict[int, int]) -> Array:
        states = np.zeros((len(rows), 7))
        is_original = not (self.options.like_gym_pusht or self.options.reaches_goal_state)
        streams.draw_starts(self.scenes, rows, not is_original, states)
        if is_original and seeded:
            places, seeds = np.array(list(seeded)), list(seeded.values())
            seeding.put_original_starts(self._original_generator, places, seeds, states)
        return states

    def step(self, rows: Array, actions: Array) -> None:
        """Step the envs in `rows`. `actions` has a row for every env of the batch."""
        self.engine.advance(rows, actions)
        self.observer.draw_visibility(rows)

    def idle(self) -> None:
        """Count a step in which no physics runs."""
        self.scenes["contact_points"] = 0
        self.scenes["steps"] += 1
        self.observer.draw_visibility(self.everyone)

    def require_room_to_look_ahead(self, steps: int, count: int) -> None:
        """Refuse a rollout whose results cannot fit in memory."""
        each_step = SCENE.itemsize + _SMALL_OUTPUT_BYTES // 2 + self._picture_bytes
        try:
            require_memory(count, self.engine.bytes_per_env + steps * each_step)
        except BatchTooLargeError:
            raise BatchTooLargeError(
                f"A rollout of {steps:,} steps for {count:,} envs or samples needs about "
                f"{steps * count * each_step / 2**30:,.1f} GiB, which this machine lacks. "
                "Look fewer steps ahead, or try fewer at once."
            ) from None

    def set_goal(self, pose: Unchecked, lasting: bool = True) -> None:
        """Move the goal. Unless the move is `lasting`, the next reset undoes it."""
        checked = self.traits.checked({"goal_pose": pose})
        self.scenes["goal"] = checked["goal_pose"]
        if lasting:
            self.traits.assign(self.everyone, checked)
        if self.started:
            self.engine.score(self.everyone)

    def goal_pictures(self, rows: Array) -> Array:
        """Draw the goal state of each of these envs."""
        (width, height), places = self.options.obs_width_height, np.arange(len(rows))
        require_memory(len(rows), 3 * width * height)
        scenes = copies_of(self.scenes, rows)
        engine = type(self.engine)(self.options, scenes)
        engine.place(places, scenes["goal_state"].copy())
        return engine.draw(scenes, places, width, height)

    def _physics_settings(self) -> OptionDict:
        options = self.options
        return {
            "engine": options.engine,
            "block_cog": options.block_cog and list(options.block_cog),
            "damping": options.damping or 0.0,
            "solid_walls": options.solid_walls,
        }

    def save(self) -> Snapshot:
        """Take a snapshot of every env."""
        arrays = {**scene_columns(self.scenes), **self.engine.save()}
        settings = {**self._physics_settings(), "has_goal_state": self.options.reaches_goal_state}
        return Snapshot(settings, {**arrays, "visible": self.observer.visible.copy()})

    def restore(self, snapshot: Snapshot) -> None:
        """Continue from a snapshot. One that does not fit is refused, and nothing changes."""
        self._check_fits(snapshot)
        sources, arrays = self.everyone % len(snapshot), current_arrays(snapshot)
        scenes = checked_scenes(arrays, self.options)
        self.traits.require_same_length(scenes["block_shape"])
        self.traits.set_aside()
        self.engine.restore(arrays, scenes, sources)
        visible = arrays.get("visible")
        fits = visible is not None and visible.shape[1:] == self.observer.visible.shape[1:]
        self.observer.visible[:] = arrays["visible"][sources] if fits else True
        self.started = True

    def _check_fits(self, snapshot: Snapshot) -> None:
        if not isinstance(snapshot, Snapshot):
            raise DataError(f"set_state takes what get_state returned, not {type(snapshot)}.")
        require_version(snapshot.version, FORMAT_VERSION, "The snapshot")
        for name, value in self._physics_settings().items():
            theirs = snapshot.settings.get(name)
            is_usual_cog = name == "block_cog" and all(
                one in (None, list(world.BLOCK_COG)) for one in (theirs, value)
            )
            if theirs != value and not (is_usual_cog and _is_default_t(snapshot)):
                raise DataError(
                    f"The snapshot was taken with {name}={theirs!r}, but this env has "
                    f"{name}={value!r}. Make the env with the same options."
                )
        if self.options.reaches_goal_state and not snapshot.settings.get("has_goal_state"):
            raise DataError("The snapshot has no goal state: take it from pusht/PushTGoal-v0.")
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
            "scenes": None if self.started else self.scenes,
            "own_traits": self.traits.own,
        }

    def __setstate__(self, state: dict[str, Unchecked]) -> None:
        Simulation.__init__(self, state["options"], len(state["goals"]))
        self.set_goal(state["goals"])
        if state["snapshot"] is not None:
            self.restore(state["snapshot"])
            self.traits.own = state.get("own_traits")
        elif state.get("scenes") is not None:
            self.scenes[:] = state["scenes"]


def _is_default_t(snapshot: Snapshot) -> bool:
    shape, scale = (snapshot.arrays.get(f"scene.block_{name}") for name in ("shape", "scale"))
    return shape is None or bool(np.all(shape == 0) and np.all(scale == DEFAULT_SCALES[0]))
