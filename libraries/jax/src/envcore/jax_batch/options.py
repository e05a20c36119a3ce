"""The options that every JAX env takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from envcore.errors import OptionError
from envcore.jax_batch.arrays import ARRAY_TYPES, exporter
from envcore.jax_batch.runtime import find_device
from envcore.options import require_bool, require_choice, require_int
from envcore.toolkit.aliases import OptionMap
from envcore.toolkit.shots import Camera, Shot

LARGEST_PICTURE = 4096


@dataclass(frozen=True)
class JaxOptions:
    """The options that every JAX env takes.

    Args:
        array_type: What `step` and `reset` return: `"numpy"`, `"jax"` or `"torch"`.
        device: As for `find_device`.
        fresh_starts: Whether each episode draws a new start.
        render_mode: `None` or `"rgb_array"`.
        width: Of images, up to 4,096.
        height: Of images, up to 4,096.
        camera: A name or an index. A list of them makes `pixels` a dict by name.
        obs_type: `"state"`, `"pixels"`, or `"pixels_state"` for a dict of both.
        obs_size: Of observed images: a side, or a height and a width.
        obs_quality: `"traced"`, or OpenGL's `"fast"` or `"full"`. By default the task decides.
        clip_actions: Whether actions are clipped to [-1, 1]. By default the id decides.
        depth: Whether `depth` is observed beside `pixels`.
        add_cameras: Further cameras by name, each with its `pos`, `lookat`, `body` and `fovy`.
        render_camera: The view of `render()`. By default it is `camera`, or the first of them.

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
    camera: Camera | Sequence[Camera] = None
    obs_type: str = "state"
    obs_size: int | Sequence[int] = 64
    obs_quality: str | None = None
    clip_actions: bool | None = None
    depth: bool = False
    add_cameras: OptionMap | None = None
    render_camera: Camera = None

    def __post_init__(self) -> None:
        require_choice("array_type", self.array_type, ARRAY_TYPES)
        require_choice("render_mode", self.render_mode, (None, "rgb_array"))
        require_bool("fresh_starts", self.fresh_starts)
        if self.clip_actions is not None:
            require_bool("clip_actions", self.clip_actions)
        require_int("width", self.width, 1, LARGEST_PICTURE)
        require_int("height", self.height, 1, LARGEST_PICTURE)
        require_choice("obs_type", self.obs_type, ("state", "pixels", "pixels_state"))
        require_choice("obs_quality", self.obs_quality, (None, "traced", "fast", "full"))
        self._check_cameras()
        _picture_shape(self.obs_size)
        exporter(self.array_type)
        find_device(self.device)

    def _check_cameras(self) -> None:
        cameras = self._cameras
        if isinstance(self.camera, list | tuple) and (
            not cameras or None in cameras or len(set(map(str, cameras))) < len(cameras)
        ):
            raise OptionError(f"camera must list some cameras, each once, not {self.camera!r}.")
        for camera in (*cameras, self.render_camera):
            if isinstance(camera, bool) or not isinstance(camera, str | Integral | None):
                raise OptionError(f"A camera is given by its name or its index, not {camera!r}.")
        added = self.add_cameras or {}
        if not (isinstance(added, Mapping) and all(isinstance(name, str) for name in added)):
            raise OptionError(
                'add_cameras must be a dict by name, such as {"top": {"pos": [0, 0, 2], "lookat": '
                "[0, 0, 0]}}."
            )
        if require_bool("depth", self.depth) and self.obs_type == "state":
            raise OptionError('depth comes beside pixels. Add obs_type="pixels" or "pixels_state".')

    @property
    def _cameras(self) -> tuple[Any, ...]:
        return tuple(self.camera) if isinstance(self.camera, list | tuple) else (self.camera,)

    @property
    def observed_shot(self) -> Shot:
        """The images that a policy is shown."""
        height, width = _picture_shape(self.obs_size)
        added = self.add_cameras or {}
        return Shot(width, height, self._cameras, self.obs_quality, False, self.depth, added)

    @property
    def filmed_shot(self) -> Shot:
        """The image that `render()` draws."""
        camera = self._cameras[0] if self.render_camera is None else self.render_camera
        added = self.add_cameras or {}
        return Shot(self.width, self.height, (camera,), self.obs_quality, True, False, added)


def _picture_shape(size: int | Sequence[int]) -> tuple[int, int]:
    sides = size if isinstance(size, list | tuple) else (size, size)
    if len(sides) != 2:
        raise OptionError(f"obs_size must be a side, or a height and a width, not {size!r}.")
    height, width = (require_int("obs_size", side, 1, LARGEST_PICTURE) for side in sides)
    return height, width
