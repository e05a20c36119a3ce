"""The min-max scaling that keypoint policies were trained with."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from envcore import DataError, OptionError
from envcore.options import require_array, require_int
from envcore.toolkit.aliases import Action, AnyArray, Observation
from envcore.toolkit.atomic import PathLike
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array


@dataclass(frozen=True, eq=False)
class Normalizer:
    """Maps a range to [-1, 1], on NumPy arrays or torch tensors. A constant column maps to 0.

    `min` and `max` cover the keypoint coordinates, then the agent's position.
    """

    min: Array
    max: Array
    action_min: Array
    action_max: Array

    def __post_init__(self) -> None:
        for prefix, size in (("", np.size(self.min)), ("action_", 2)):
            names = (f"{prefix}min", f"{prefix}max")
            low, high = (require_array(name, getattr(self, name), [(size,)]) for name in names)
            if (low > high).any():
                raise OptionError(f"{names[0]} must not exceed {names[1]}.")
            object.__setattr__(self, names[0], low)
            object.__setattr__(self, names[1], high)

    @classmethod
    def from_demos(cls, path: PathLike, pad_to: int | None = world.EPISODE_STEPS) -> Self:
        """Take the ranges from a store.

        By default they include the zeros that pad episodes to `pad_to` steps, as the original's do.
        """
        from envcore_pusht.data.reading import load_demos

        least = 0 if pad_to is None else require_int("pad_to", pad_to, minimum=1)
        demos = load_demos(path)
        if not len(demos):
            raise DataError(f"{path} holds no episodes, so it has no range.")
        keypoints = demos.read("keypoint").reshape(demos.steps, -1)
        ranges = []
        for rows in (np.hstack([keypoints, demos.read("state")[:, :2]]), demos.read("action")):
            low, high = rows.min(axis=0), rows.max(axis=0)
            is_padded = (demos.lengths < least).any()
            ranges += [np.minimum(low, 0), np.maximum(high, 0)] if is_padded else [low, high]
        return cls(*ranges)

    def normalize(self, obs: Observation) -> AnyArray:
        """Map keypoint coordinates to [-1, 1]."""
        obs, middle, half = _alike(obs, self.min, self.max)
        return (obs - middle) / half

    def unnormalize(self, obs: Observation) -> AnyArray:
        """Map keypoint coordinates from [-1, 1] back to pixels."""
        obs, middle, half = _alike(obs, self.min, self.max)
        return obs * half + middle

    def normalize_action(self, action: Action) -> AnyArray:
        """Map actions to [-1, 1]."""
        action, middle, half = _alike(action, self.action_min, self.action_max)
        return (action - middle) / half

    def unnormalize_action(self, action: Action) -> AnyArray:
        """Map actions from [-1, 1] back to pixels."""
        action, middle, half = _alike(action, self.action_min, self.action_max)
        return action * half + middle


def _alike(values: AnyArray, low: Array, high: Array) -> tuple[AnyArray, AnyArray, AnyArray]:
    """Return the values as floats, and a range's middle and half width in their array type."""
    middle, half = (low + high) / 2, np.where(high > low, (high - low) / 2, 1.0)
    is_tensor = hasattr(values, "new_tensor")
    values = values if is_tensor else np.asarray(values)
    if tuple(values.shape[-1:]) != low.shape:
        raise OptionError(
            f"Expected {len(low)} numbers in the last axis, but got shape {tuple(values.shape)}. "
            "Observations come without their mask; actions have methods of their own."
        )
    if is_tensor:
        values = values if values.is_floating_point() else values.float()
        return values, values.new_tensor(middle), values.new_tensor(half)
    dtype = values.dtype if values.dtype.kind == "f" else np.float64
    return values, middle.astype(dtype), half.astype(dtype)
