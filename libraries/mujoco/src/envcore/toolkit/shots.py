"""Which pictures are asked of a simulator, and what draws them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from envcore import Change
from envcore.toolkit.aliases import NumpyArray, OptionMap

__all__ = ["Camera", "Pictures", "Shot", "Studio", "change_of_traced_pictures"]

Camera: TypeAlias = str | int | None


class Pictures(NamedTuple):
    """Pictures of some envs. Each array's axes begin with the envs, cameras, height and width.

    `colors` are RGB. `depths` are in metres along each camera's axis, if they were asked for.
    """

    colors: NDArray[np.uint8]
    depths: NDArray[np.float32] | None


@dataclass(frozen=True)
class Shot:
    """The pictures that are wanted of each env.

    Args:
        width: In pixels.
        height: In pixels.
        cameras: Each a name or an index, or `None` for the default view.
        quality: The option `obs_quality`.
        is_film: Whether they are for people to watch, and not for a policy.
        has_depth: Whether depths are wanted too.
        added_cameras: The option `add_cameras`.
    """

    width: int
    height: int
    cameras: tuple[Camera, ...] = (None,)
    quality: str | None = None
    is_film: bool = False
    has_depth: bool = False
    added_cameras: OptionMap = field(default_factory=dict)

    def is_traced(self, by_default: bool) -> bool:
        """Tell whether to trace it. If a task is traced `by_default`, its films always are."""
        return self.quality == "traced" or (by_default and (self.is_film or self.quality is None))

    def blank(self, count: int) -> Pictures:
        """Make the arrays for the pictures of `count` envs."""
        shape = (count, len(self.cameras), self.height, self.width)
        depths = np.empty(shape, np.float32) if self.has_depth else None
        return Pictures(np.empty((*shape, 3), np.uint8), depths)


class Studio(Protocol):
    """Draws one shot of a task's envs."""

    def draw(
        self, count: int, poses: Mapping[str, NumpyArray], params: Mapping[str, NumpyArray]
    ) -> Pictures:
        """Draw `count` envs, from their `poses` and their models' `params`: a row for each."""

    def close(self) -> None:
        """Free what drawing needed."""


def change_of_traced_pictures(since: str, options: OptionMap, by_default: bool) -> Change | None:
    """Answer the hook `describe_change`, for a run whose policy may have seen traced pictures.

    Args:
        since: The release that stored it.
        options: Those of its env.
        by_default: Whether that env is traced unless `obs_quality` says otherwise.
    """
    is_traced = Shot(1, 1, quality=options.get("obs_quality")).is_traced(by_default)
    if since == "1.4" and is_traced and options.get("obs_type", "state") != "state":
        return Change("its pictures were traced with other lights and textures than OpenGL's")
    return None
