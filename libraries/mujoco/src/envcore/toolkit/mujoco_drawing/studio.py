"""Draws the envs of a MuJoCo model from some cameras, with OpenGL or with the ray tracer."""

import functools
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import mujoco

from envcore.batching import usable_cores
from envcore.errors import OptionError, ResetNeededError, SetupError
from envcore.toolkit.aliases import NumpyArray, OptionMap
from envcore.toolkit.mujoco_drawing.opengl import Rasterizer
from envcore.toolkit.mujoco_drawing.posing import PICTURED_FIELDS, PosedModel
from envcore.toolkit.mujoco_drawing.viewpoints import added_viewpoints, find_viewpoint
from envcore.toolkit.shots import Camera, Pictures, Shot

if TYPE_CHECKING:
    from envcore.toolkit.mujoco_drawing.tracing.assets import ModelAssets
    from envcore.toolkit.mujoco_drawing.tracing.tracer import Tracer

__all__ = ["Scenery"]

OVERVIEW = "overview"
_MOST_ENVS_AT_ONCE, _MOST_PIXELS_AT_ONCE = 64, 2**22  # bound the tracer's own memory
_NOT_DRAWN_PER_ENV = ("tex_data", "hfield_data", "hfield_size")


@dataclass(frozen=True, eq=False)
class Scenery:
    """How a MuJoCo model is drawn. Its `open` is a `JaxTask`'s `open_studio`.

    Args:
        load: Gives the `MjModel`, when it is first drawn.
        is_traced: Whether its pictures are ray-traced unless the user asks otherwise.
        camera: Its default view, if that is not the model's own.
        overview: A camera as `add_cameras` takes one. It is called `overview`, and is the default
            view of traced pictures.
        num_threads: The most that trace at once; by default one for each core.
    """

    load: Callable[[], mujoco.MjModel]
    is_traced: bool = False
    camera: Camera = None
    overview: OptionMap | None = None
    num_threads: int | None = None

    def open(self, shot: Shot) -> "MujocoStudio":
        """Prepare to draw a `shot`.

        Raises:
            OptionError: The model lacks a camera or a body that it names, or cannot be traced.
            SetupError: It needs OpenGL or Warp, which is missing.
        """
        return MujocoStudio(self, shot)


class _Loaded:
    """A scenery's model, and what the tracer makes of it."""

    def __init__(self, scenery: Scenery) -> None:
        self.model = scenery.load()

    @functools.cached_property
    def assets(self) -> "ModelAssets":
        from envcore.toolkit.mujoco_drawing.tracing.assets import ModelAssets

        return ModelAssets(self.model)


# An env's pictures and its films share one. Few are kept, since a robot's takes up to 500 MB.
_loaded = functools.lru_cache(maxsize=1)(_Loaded)


class MujocoStudio:
    """Draws one shot of any number of envs, from any thread."""

    def __init__(self, scenery: Scenery, shot: Shot) -> None:
        loaded = _loaded(scenery)
        model, self._shot, self._lock = loaded.model, shot, threading.Lock()
        is_traced = shot.is_traced(scenery.is_traced and _can_be_traced(model))
        added = {OVERVIEW: scenery.overview} if scenery.overview else {}
        usual = OVERVIEW if is_traced and added else scenery.camera
        viewpoints = added_viewpoints(model, {**added, **shot.added_cameras})
        self._viewpoints = [
            find_viewpoint(model, usual if camera is None else camera, viewpoints)
            for camera in shot.cameras
        ]
        self._posed = PosedModel(model)
        self._renderer: Rasterizer | Tracer | None
        if is_traced:
            self._renderer = self._tracer(loaded, scenery.num_threads or usable_cores())
        else:
            is_fine = shot.is_film or shot.quality == "full"
            self._renderer = Rasterizer(self._posed, (shot.width, shot.height), is_fine)

    def _tracer(self, loaded: _Loaded, num_threads: int) -> "Tracer":
        if not _can_be_traced(loaded.model):
            raise OptionError('A flex or a skin cannot be traced. Use obs_quality="fast".')
        try:
            from envcore.toolkit.mujoco_drawing.tracing.tracer import Tracer
        except ImportError as error:
            raise SetupError(
                f'obs_quality="traced" needs Warp and MuJoCo Warp ({error}). Run: pip install '
                '"warp-lang>=1.20" "mujoco-mjx>=3.17"'
            ) from error
        size = (self._shot.width, self._shot.height)
        return Tracer(self._posed, loaded.assets, size, self._shot.is_film, num_threads)

    def draw(
        self, count: int, poses: Mapping[str, NumpyArray], params: Mapping[str, NumpyArray]
    ) -> Pictures:
        """Draw `count` envs, from fields of their data and their own fields of the model."""
        for name in params.keys() & _NOT_DRAWN_PER_ENV:
            raise OptionError(
                f"The randomizer changes {name}, which cannot be drawn for each env. Leave it "
                "alone, or ask for no pictures."
            )
        fields = {name: rows for name, rows in params.items() if name.startswith(PICTURED_FIELDS)}
        has_own_looks = bool(fields.keys() - {"qpos0"})

        def posed(envs: range) -> Iterator[bool]:
            for env in envs:
                self._posed.pose(
                    *({k: rows[env] for k, rows in of.items()} for of in (poses, fields))
                )
                yield has_own_looks

        colors, depths = pictures = self._shot.blank(count)
        pixels = math.prod(colors.shape[1:4])
        at_once = max(min(_MOST_ENVS_AT_ONCE, _MOST_PIXELS_AT_ONCE // pixels), 1)
        with self._lock:
            if self._renderer is None:
                raise ResetNeededError("This env is closed: make a new one.")
            for first in range(0, count, at_once):
                part = slice(first, first + at_once)
                own_depths = None if depths is None else depths[part]
                self._renderer.draw(
                    posed(range(count)[part]), self._viewpoints, colors[part], own_depths
                )
        return pictures

    def close(self) -> None:
        """Free the OpenGL context or the threads, and the model. It may be called twice."""
        with self._lock:
            if self._renderer is not None:
                self._renderer.close()
                self._renderer = None
                del self._posed


def _can_be_traced(model: mujoco.MjModel) -> bool:
    return not (model.nflex or model.nskin)
