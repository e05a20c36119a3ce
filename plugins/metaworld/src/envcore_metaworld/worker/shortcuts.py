"""Quicker forms of what every task does round the physics. Each gives upstream's bits."""

import copy
import functools
from typing import Any

import mujoco
import numpy as np
from metaworld.sawyer_xyz_env import SawyerXYZEnv
from metaworld.utils import reward_utils

_POINTING_DOWN = np.array([1.0, 0, 1, 0])
_WIDEST_GRIP = 0.1  # metres
_OWN_SIZE, _OBJECT_SIZE = 18, 7  # of an observation, and of an object's place and turn in it
_upstreams_tolerance = reward_utils.tolerance
_compiled = functools.lru_cache(maxsize=1)(mujoco.MjModel.from_xml_path)  # a batch has one task


class _Shortcuts(SawyerXYZEnv):  # type: ignore[misc]
    """Looks up each name once, and builds no array that is thrown away."""

    def _initialize_simulation(self) -> tuple[Any, Any]:
        model = copy.copy(_compiled(self.fullpath))
        frame = model.vis.global_
        frame.offwidth = max(frame.offwidth, self.width)
        frame.offheight = max(frame.offheight, self.height)
        return model, mujoco.MjData(model)

    @functools.cached_property
    def _places(self) -> dict[str, Any]:
        """Live views of where some parts are."""
        bodies = {name: self.data.body(name).xpos for name in ("hand", "rightclaw", "leftclaw")}
        tips = {side: self.data.site(f"{side}EndEffector").xpos for side in ("right", "left")}
        return bodies | tips

    @functools.cached_property
    def _pads(self) -> list[int]:
        return [self.data.geom(f"{side}pad_geom").id for side in ("left", "right")]

    @property
    def tcp_center(self) -> Any:
        return (self._places["right"] + self._places["left"]) / 2.0

    def set_xyz_action(self, action: Any) -> None:
        target = self.data.mocap_pos[0]
        moved = target + np.minimum(np.maximum(action, -1), 1) * self.action_scale
        np.minimum(np.maximum(moved, self.mocap_low), self.mocap_high, out=target)
        self.data.mocap_quat = _POINTING_DOWN

    def do_simulation(self, ctrl: Any, n_frames: int) -> None:
        # Gymnasium would go on to compute forces on bodies, which no task reads.
        self.data.ctrl = ctrl
        mujoco.mj_step(self.model, self.data, n_frames)

    def touching_object(self, object_geom_id: int) -> bool:
        contact, forces = self.data.contact, self.data.efc_force
        pairs = zip(contact.geom.tolist(), contact.efc_address.tolist(), strict=True)
        touching = [(two, row) for two, row in pairs if object_geom_id in two]
        return all(
            sum(forces[row] for two, row in touching if pad in two) > 0 for pad in self._pads
        )

    def _get_curr_obs_combined_no_goal(self) -> Any:
        places, obs = self._places, np.zeros(_OWN_SIZE)
        opening = np.linalg.norm(places["rightclaw"] - places["leftclaw"]) / _WIDEST_GRIP
        obs[:3], obs[3] = places["hand"], min(opening, 1.0)
        positions, turns = self._get_pos_objects(), self._get_quat_objects()
        for index in range(len(positions) // 3):
            one = obs[4 + _OBJECT_SIZE * index :]
            one[:3], one[3:_OBJECT_SIZE] = positions[3 * index :][:3], turns[4 * index :][:4]
        return obs


def _tolerance(
    x: Any,
    bounds: tuple[float, float] = (0.0, 0.0),
    margin: Any = 0.0,
    sigmoid: str = "gaussian",
    value_at_margin: float = 0.1,
) -> Any:
    """Score one float64 with scalars alone, and leave all else to upstream."""
    lower, upper = bounds
    if not (isinstance(x, float) and isinstance(margin, float) and margin > 0 and lower <= upper):
        return _upstreams_tolerance(x, bounds, margin, sigmoid, value_at_margin)
    if lower <= x <= upper:
        return 1.0
    distance = np.float64(lower - x if x < lower else x - upper) / margin
    return float(reward_utils._sigmoids(distance, value_at_margin, sigmoid))


@functools.cache
def quickened(task_class: type) -> type:
    """Put the shortcuts between a task's class and upstream's base, so that its own methods win."""
    reward_utils.tolerance = _tolerance
    return type(task_class.__name__, (task_class, _Shortcuts), {})
