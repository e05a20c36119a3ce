"""The options that every JAX env takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from envcore.errors import OptionError
from envcore.jax_batch.arrays import ARRAY_TYPES, exporter
from envcore.jax_batch.runtime import find_device
from envcore.options import require_bool, require_choice, require_int

LARGEST_PICTURE = 4096


@dataclass(frozen=True)
class JaxOptions:
    """The options that every JAX env takes.

    Args:
        array_type: What `step` and `reset` return: `"numpy"`, `"jax"` or `"torch"`.
        device: As for `find_device`.
        fresh_starts: Whether each episode draws a new start.
        render_mode: `None` or `"rgb_array"`.
        width: Of pictures, up to 4,096.
        height: Of pictures, up to 4,096.
        camera: Passed to the task's painter.
        obs_type: `"state"`, `"pixels"`, or `"pixels_state"` for a dict of both.
        obs_size: Of observed pictures: a side, or a height and a width.
        obs_quality: `"fast"`, or `"full"` for the look of `render()`.
        clip_actions: Whether actions are clipped to [-1, 1]. By default the id decides.

    Raises:
        OptionError: A value is unusable.
        SetupError: The device, or torch, is missing.
    """

    array_type: str = "numpy"
    device: Any = None
    fresh_starts: bool = True
    render_mode: str | None = None
    width: int = 320
    height: int = 240
    camera: str | int | None = None
    obs_type: str = "state"
    obs_size: int | Sequence[int] = 64
    obs_quality: str = "fast"
    clip_actions: bool | None = None

    def __post_init__(self) -> None:
        require_choice("array_type", self.array_type, ARRAY_TYPES)
        require_choice("render_mode", self.render_mode, (None, "rgb_array"))
        require_bool("fresh_starts", self.fresh_starts)
        if self.clip_actions is not None:
            require_bool("clip_actions", self.clip_actions)
        require_int("width", self.width, 1, LARGEST_PICTURE)
        require_int("height", self.height, 1, LARGEST_PICTURE)
        require_choice("obs_type", self.obs_type, ("state", "pixels", "pixels_state"))
        require_choice("obs_quality", self.obs_quality, ("fast", "full"))
        _picture_shape(self.obs_size)
        exporter(self.array_type)
        find_device(self.device)

    @property
    def obs_shape(self) -> tuple[int, int]:
        """The height and width of observed pictures."""
        return _picture_shape(self.obs_size)


def _picture_shape(size: int | Sequence[int]) -> tuple[int, int]:
    sides = size if isinstance(size, list | tuple) else (size, size)
    if len(sides) != 2:
        raise OptionError(f"obs_size must be a side, or a height and a width, not {size!r}.")
    height, width = (require_int("obs_size", side, 1, LARGEST_PICTURE) for side in sides)
    return height, width
