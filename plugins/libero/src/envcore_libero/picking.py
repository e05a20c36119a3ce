"""A scripted policy that picks up one object and sets it down, on tasks where that is enough."""

import enum
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from envcore import OptionError
from envcore.toolkit.aliases import Action, Batch, NumpyArray, Observation

_GAIN = 12.0  # action per metre
_CLEARANCE, _NEAR = 0.17, 0.01  # metres
_GRIP_STEPS, _LONGEST_MOVE = 10, 45
_OPEN, _CLOSED = -1.0, 1.0


class _Errand(NamedTuple):
    """What is carried where. The hand grasps, and lets go, at these offsets from their centres."""

    item: str
    grasp: tuple[float, float, float]
    place: str
    drop: tuple[float, float, float]


def _into_basket(item: str, height: float = 0.0) -> _Errand:
    return _Errand(item, (0, 0, height), "basket", (0, 0, 0.13 + height))


_BOWL = _Errand("akita_black_bowl", (0, 0.05, 0.025), "plate", (0, 0.05, 0.05))  # by its rim
_ERRANDS = {
    "object_0": _into_basket("alphabet_soup"),
    "object_2": _into_basket("salad_dressing", 0.04),
    "object_3": _into_basket("bbq_sauce", 0.02),
    "object_4": _into_basket("ketchup", 0.04),
    "object_5": _into_basket("tomato_sauce"),
    "object_6": _into_basket("butter"),
    "object_7": _into_basket("milk", 0.03),
    "object_8": _into_basket("chocolate_pudding"),
    "object_9": _into_basket("orange_juice", 0.03),
    **dict.fromkeys([f"spatial_{i}" for i in (0, 1, 2, 3, 5, 6, 7, 8)], _BOWL),
    "goal_8": _BOWL,
}


class _Phase(enum.IntEnum):
    APPROACH, LOWER, GRASP, LIFT, CARRY, SET_DOWN, RELEASE = range(7)


class _PickAndPlace:
    """Takes each env through the phases. A move ends when the hand arrives, or has been stuck."""

    def __init__(self, errand: _Errand, count: int) -> None:
        self._errand = errand
        self._phases, self._steps = np.zeros((2, count), int)
        self._grasps = np.zeros((count, 3))

    def reset(self, envs: NumpyArray, seeds: Sequence[int]) -> None:
        """Begin anew in some envs."""
        self._phases[envs] = self._steps[envs] = 0

    def __call__(self, obs: Observation) -> Action:
        errand, phases, up = self._errand, self._phases, np.array([0, 0, _CLEARANCE])
        is_reaching = phases == _Phase.APPROACH
        self._grasps[is_reaching] = obs[f"{errand.item}_1_pos"][is_reaching] + errand.grasp
        grasp, drop = self._grasps, obs[f"{errand.place}_1_pos"] + errand.drop
        above_drop = np.column_stack([drop[:, :2], np.maximum(drop, grasp + up)[:, 2]])
        goals = [grasp + up / 1.5, grasp, grasp, grasp + up, above_drop, drop, drop]
        gaps = np.choose(phases[:, None], goals) - obs["robot0_eef_pos"]
        actions = np.zeros((len(phases), 7), np.float32)
        actions[:, :3] = np.clip(_GAIN * gaps, -1, 1)
        actions[:, 6] = np.where(
            (phases >= _Phase.GRASP) & (phases < _Phase.RELEASE), _CLOSED, _OPEN
        )
        self._steps += 1
        has_arrived = (np.linalg.norm(gaps, axis=1) < _NEAR) | (self._steps >= _LONGEST_MOVE)
        goes_on = np.where(phases == _Phase.GRASP, self._steps >= _GRIP_STEPS, has_arrived)
        self._phases, self._steps[goes_on] = np.minimum(phases + goes_on, _Phase.RELEASE), 0
        return actions


def scripted(envs: Batch) -> _PickAndPlace:
    """Make a policy that picks and places from the true state, as `envcore run` takes it.

    Args:
        envs: A batch of a `libero/` id, with `obs_type="state"`.

    Raises:
        OptionError: The task is not one that it can solve, or the batch has other options.
    """
    spec, space = envs.unwrapped.spec, envs.single_observation_space
    if not (spec and spec.namespace == "libero" and spec.name in _ERRANDS):
        raise OptionError(
            f"envcore_libero:scripted solves only these tasks of libero/: {', '.join(_ERRANDS)}."
        )
    if not (isinstance(space, Mapping) and "object-state" in list(space)):
        raise OptionError("envcore_libero:scripted reads the state. Add --option obs_type=state.")
    if spec.kwargs.get("control_mode", "relative") != "relative":
        raise OptionError("envcore_libero:scripted gives relative actions. Leave out control_mode.")
    return _PickAndPlace(_ERRANDS[spec.name], envs.num_envs)
