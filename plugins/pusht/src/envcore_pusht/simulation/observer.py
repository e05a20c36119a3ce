"""Turns scenes into what users get: observations, rewards, infos and rendered frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from envcore.batching import take
from envcore_pusht.engines import scene
from envcore_pusht.engines.interface import Engine
from envcore_pusht.engines.threads import share
from envcore_pusht.simulation import marks, streams
from envcore_pusht.task import spaces, world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import Options

_CORNERS = np.array(world.BLOCK_CORNERS)
_LEAST_READS_PER_THREAD = 4096


class Observer:
    """Every array that it returns is new, and has one row for each env in `rows`."""

    def __init__(self, options: Options, scenes: Array, engine: Engine) -> None:
        self._options, self._scenes, self._engine = options, scenes, engine
        self._threads = options.threads
        assert options.local_keypoint_map is not None
        self._block_points = options.local_keypoint_map["block"]
        # Without keypoints of its own, the agent is one point that never hides.
        self._agent_points = (
            options.local_keypoint_map["agent"] if options.agent_keypoints else np.zeros((1, 2))
        )
        self._point_count = len(self._block_points) + len(self._agent_points)
        may_hide = self._point_count - (not options.agent_keypoints)
        self.hides_points = options.keypoint_visible_rate < 1
        self.visible = np.ones((len(scenes), may_hide if self.hides_points else 0), bool)
        self.space = spaces.observation_space(options, self._point_count)

    def draw_visibility(self, rows: Array) -> None:
        """Once for each new observation."""
        if self.hides_points:
            rate = self._options.keypoint_visible_rate
            streams.draw_visibility(self._scenes, rows, rate, self.visible)

    def read(self, rows: Array) -> tuple[Any, Array, dict[str, Array]]:
        """The observation, the reward and the info."""
        count = len(rows)
        state, *poses = (np.empty((count, width)) for width in (5, 2, 2, 3, 3))
        coverage, best, reward = np.empty((3, count))
        n_contacts = np.empty(count, np.int64)
        arrays = (rows, state, *poses, coverage, best, reward, n_contacts)

        def read_part(part: slice) -> None:
            scene.read_scenes(self._scenes, *(array[part] for array in arrays))

        share(read_part, count, self._threads, _LEAST_READS_PER_THREAD)
        info = self._info(poses, coverage, best, n_contacts)
        return self._observation(rows, state, poses[0]), reward, info

    def read_single(self, rows: Array) -> tuple[Any, float, dict[str, Any]]:
        """The same for a lone env, with no axis of envs: indexing would cost more than physics."""
        empty = np.empty
        state, poses = empty(5), (empty(2), empty(2), empty(3), empty(3))
        coverage, best, reward, n_contacts = scene.read_first_scene(self._scenes, state, *poses)
        info = self._info(poses, coverage, best, n_contacts)
        if self._options.obs_type == "state":
            return state, reward, info
        return take(self._observation(rows, state[None], poses[0][None]), 0), reward, info

    def _info(
        self, poses: Sequence[Array], coverage: Any, best: Any, n_contacts: Any
    ) -> dict[str, Any]:
        info = {
            "pos_agent": poses[0],
            "vel_agent": poses[1],
            "block_pose": poses[2],
            "goal_pose": poses[3],
            "n_contacts": n_contacts,
            "coverage": coverage,
            "max_coverage": best,
            "is_success": coverage > world.SUCCESS_COVERAGE,
        }
        if self._options.like_gym_pusht:
            del info["max_coverage"]
        return info

    def _observation(self, rows: Array, state: Array, pos_agent: Array) -> Any:
        obs_type = self._options.obs_type
        if obs_type == "state":
            return state
        if obs_type == "keypoints":
            return self._keypoints(rows)
        if obs_type == "environment_state_agent_pos":
            corners = np.empty((len(rows), _CORNERS.size))
            scene.read_block_points(self._scenes, rows, _CORNERS, corners)
            return {"environment_state": corners, "agent_pos": pos_agent.copy()}
        pixels = self._engine.draw(rows, *self._options.obs_width_height)
        return pixels if obs_type == "pixels" else {"pixels": pixels, "agent_pos": pos_agent.copy()}

    def _keypoints(self, rows: Array) -> Array:
        out = np.empty((len(rows), 4 * self._point_count))
        scene.read_keypoints(
            self._scenes, rows, self._block_points, self._agent_points, self.visible, out
        )
        return out

    def frames(
        self, rows: Array, size: tuple[int, int] | None = None, keypoints: bool = False
    ) -> Array:
        """What `render()` shows, marks included."""
        options = self._options
        images = self._engine.draw(rows, *(size or options.render_width_height))
        if options.render_action:
            for image, target in zip(images, self._scenes["target"][rows], strict=True):
                if not np.isnan(target[0]):
                    marks.mark_action(image, target)
        if keypoints or options.draw_keypoints:
            for image, flat in zip(images, self._keypoints(rows), strict=True):
                self._mark_keypoints(image, flat)
        return images

    def _mark_keypoints(self, image: Array, flat: Array) -> None:
        assert self._options.color_map is not None
        points, mask = flat.reshape(2, -1, 2)
        shown = mask[:, 0] == 1
        on_block = np.arange(len(points)) < len(self._block_points)
        marks.mark_points(image, points[shown & on_block], self._options.color_map["block"])
        if self._options.agent_keypoints:
            marks.mark_points(image, points[shown & ~on_block], self._options.color_map["agent"])
