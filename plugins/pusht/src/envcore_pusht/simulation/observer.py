"""Turns scenes into what users get: observations, rewards, infos and rendered frames."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from envcore.batching import require_memory, take
from envcore.toolkit.aliases import AnyArray, Info, Observation
from envcore_pusht.engines import scene
from envcore_pusht.engines.interface import Engine
from envcore_pusht.engines.jit import for_types_of
from envcore_pusht.engines.threads import share
from envcore_pusht.simulation import goal_reaching, marks, streams
from envcore_pusht.simulation.keypoint_sampling import default_block_points
from envcore_pusht.task import shapes, spaces, world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.keypoints import DEFAULT_POINTS
from envcore_pusht.task.options import Options

_LEAST_READS_PER_THREAD = 4096
_WIDTHS = (5, 2, 2, 3, 3)  # the state, the agent's position and velocity, and the two poses
_SURELY_AVAILABLE_BYTES = 2**28


class Observer:
    """Reads scenes. Every array that it returns is new, and has a row for each env in `rows`."""

    def __init__(self, options: Options, scenes: Array, engine: Engine, corner_count: int) -> None:
        self._options, self._scenes, self._engine = options, scenes, engine
        self._threads, self._corner_count = options.threads, corner_count
        # Looked up once: a lone env's step is mostly Python.
        self._reaches_goal_state = options.reaches_goal_state
        self._like_gym_pusht = options.like_gym_pusht
        self._is_bare_state = options.obs_type == "state" and not options.observe_goal
        assert options.local_keypoint_map is not None
        block, agent = (options.local_keypoint_map[body] for body in ("block", "agent"))
        self._block_points = np.tile(block, (len(shapes.NAMES), 1, 1))
        # Without keypoints of its own, the agent is one point that never hides.
        self._agent_points = agent if options.agent_keypoints else np.zeros((1, 2))
        # The default points follow each env's shape and sizes. A user's stay as they are.
        follows = np.array_equal(block, DEFAULT_POINTS["block"])
        block_sizes = shapes.DEFAULT_SCALES if follows else np.zeros_like(shapes.DEFAULT_SCALES)
        agent_size = world.AGENT_RADIUS if np.array_equal(agent, DEFAULT_POINTS["agent"]) else 0.0
        self._point_sizes = np.append(block_sizes, agent_size)
        self._lacks_points = (np.arange(len(shapes.NAMES)) > 0) & follows
        self._point_count = len(block) + len(self._agent_points)
        may_hide = self._point_count - (not options.agent_keypoints)
        self.hides_points = options.keypoint_visible_rate < 1
        self.visible = np.ones((len(scenes), may_hide if self.hides_points else 0), bool)
        self.space = spaces.observation_space(options, self._point_count, corner_count)

    def of_trace(self, trace: Array) -> Self:
        """Make an observer of the scenes that looking ahead gave, step after step."""
        other = copy.copy(self)
        other._scenes = trace.reshape(-1)
        other.visible = np.ones((trace.size, self.visible.shape[1]), bool)
        for step in range(len(trace) if self.hides_points else 0):
            trace["mask_stream"][step] = trace["mask_stream"][max(step - 1, 0)]
            other.draw_visibility(np.arange(trace.shape[1]) + step * trace.shape[1])
        return other

    def draw_visibility(self, rows: Array) -> None:
        """Draw which keypoints are visible. Call it once for each new observation."""
        if self.hides_points:
            rate = self._options.keypoint_visible_rate
            streams.draw_visibility(self._scenes, rows, rate, self.visible)

    def read(self, rows: Array) -> tuple[Observation, Array, dict[str, Array]]:
        """Return the observations, the rewards and the info."""
        return self.read_with_steps(rows)[:3]

    def read_with_steps(self, rows: Array) -> tuple[Observation, Array, dict[str, Array], Array]:
        """Return what `read` does, and each episode's length, in one pass over the scenes."""
        count = len(rows)
        state, agent, velocity, block, goal = (np.empty((count, width)) for width in _WIDTHS)
        poses = agent, velocity, block, goal
        coverage, best, reward = np.empty((3, count))
        n_contacts, steps = np.empty(count, np.int64), np.empty(count, np.int64)
        is_success = np.empty(count, bool)
        arrays = (rows, state, *poses, coverage, best, reward, n_contacts, is_success, steps)

        def read_part(part: slice) -> None:
            scene.read_scenes(self._scenes, *(array[part] for array in arrays))

        if count < _LEAST_READS_PER_THREAD:
            scene.read_scenes(self._scenes, *arrays)
        else:
            share(read_part, count, self._threads, _LEAST_READS_PER_THREAD)
        info = self._info(*poses, coverage, best, n_contacts, is_success)
        if not self._options.reaches_goal_state:
            return self._observation(rows, state, agent), reward, info, steps
        goals = self._scenes["goal_state"][rows]
        obs, reward, added = goal_reaching.judged(np.hstack([state, velocity]), goals)
        if self._options.obs_type == "pixels":
            obs["pixels"] = self._pictures(rows, *self._options.obs_width_height)
        return obs, reward, info | added, steps

    def read_single(self, rows: Array) -> tuple[Observation, float, Info]:
        """Return what `read` does for a single env, with no axis of envs, and faster."""
        if self._reaches_goal_state:
            obs, rewards, values = self.read(rows)
            own = {key: one[0] if one.ndim > 1 else one.item() for key, one in values.items()}
            return take(obs, 0), rewards.item(), own
        state, agent, velocity, block, goal = next(self._new_arrays)
        read, scenes = self._read_first, self._scenes
        coverage, best, reward, contacts, won = read(scenes, state, agent, velocity, block, goal)
        info = self._info(agent, velocity, block, goal, coverage, best, contacts, won)
        if self._is_bare_state:
            return state, reward, info
        return take(self._observation(rows, state[None], agent[None]), 0), reward, info

    @functools.cached_property
    def _new_arrays(self) -> Iterator[tuple[Array, ...]]:
        """An endless supply of output arrays, cut from larger ones at half the cost."""

        def some() -> Iterator[tuple[Array, ...]]:
            return zip(*(np.empty((64, width)) for width in _WIDTHS), strict=True)

        return itertools.chain.from_iterable(iter(some, None))

    @functools.cached_property
    def _read_first(self) -> Callable[..., scene.Scores]:
        return for_types_of(scene.read_first_scene, self._scenes, *np.empty((5, 1)))

    def _info(
        self,
        agent: Array,
        velocity: Array,
        block: Array,
        goal: Array,
        coverage: AnyArray,
        best: AnyArray,
        n_contacts: AnyArray,
        is_success: AnyArray,
    ) -> Info:
        info = {
            "pos_agent": agent,
            "vel_agent": velocity,
            "block_pose": block,
            "goal_pose": goal,
            "n_contacts": n_contacts,
            "coverage": coverage,
            "max_coverage": best,
            "is_success": is_success,
        }
        if self._like_gym_pusht:
            del info["max_coverage"]
        return info

    def _observation(self, rows: Array, state: Array, pos_agent: Array) -> Observation:
        obs_type, with_goal = self._options.obs_type, self._options.observe_goal
        if obs_type == "state":
            return np.hstack([state, self._scenes["goal"][rows]]) if with_goal else state
        if obs_type == "keypoints":
            return self.keypoints(rows, with_goal)
        if obs_type == "environment_state_agent_pos":
            seen = {"environment_state": np.empty((len(rows), 2 * self._corner_count))}
            scene.read_corners(self._scenes, rows, seen["environment_state"])
        else:
            seen = {"pixels": self._pictures(rows, *self._options.obs_width_height)}
        if obs_type == "pixels":
            return seen["pixels"]
        goal = {"goal_pose": self._scenes["goal"][rows]} if with_goal else {}
        return {**seen, "agent_pos": pos_agent.copy(), **goal}

    def keypoints(self, rows: Array, with_goal: bool = False) -> Array:
        """Return keypoint observations, whatever the env's `obs_type` is."""
        present = self._scenes["block_shape"][rows]
        for shape in (
            np.unique(present[self._lacks_points[present]]).tolist() if present.any() else ()
        ):
            self._block_points[shape], self._lacks_points[shape] = (
                default_block_points(shape),
                False,
            )
        out = np.empty((len(rows), 4 * self._point_count + (6 if with_goal else 0)))
        points = (self._block_points, self._agent_points, self._point_sizes)
        scene.read_keypoints(self._scenes, rows, *points, self.visible, out)
        return out

    def _pictures(self, rows: Array, width: int, height: int) -> Array:
        if len(rows) * 3 * width * height > _SURELY_AVAILABLE_BYTES:
            require_memory(len(rows), 3 * width * height)
        return self._engine.draw(self._scenes, rows, width, height)

    def frames(
        self, rows: Array, size: tuple[int, int] | None = None, keypoints: bool = False
    ) -> Array:
        """Draw what `render()` shows, with the marks of the action and the keypoints."""
        options = self._options
        images = self._pictures(rows, *(size or options.render_width_height))
        if options.render_action:
            for image, target in zip(images, self._scenes["target"][rows], strict=True):
                if not np.isnan(target[0]):
                    marks.mark_action(image, target)
        if keypoints or options.draw_keypoints:
            for image, flat in zip(images, self.keypoints(rows), strict=True):
                self._mark_keypoints(image, flat)
        return images

    def _mark_keypoints(self, image: Array, flat: Array) -> None:
        assert self._options.color_map is not None
        points, mask = flat.reshape(2, -1, 2)
        shown = mask[:, 0] == 1
        on_block = np.arange(len(points)) < self._block_points.shape[1]
        marks.mark_points(image, points[shown & on_block], self._options.color_map["block"])
        if self._options.agent_keypoints:
            marks.mark_points(image, points[shown & ~on_block], self._options.color_map["agent"])
