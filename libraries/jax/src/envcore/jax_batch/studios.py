"""Opens what draws a task, be that its own studio or one painter for each camera."""

import contextlib
from collections.abc import Callable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from envcore.errors import OptionError
from envcore.jax_batch.task import OWN_MODEL, JaxTask, Painter, State
from envcore.toolkit.aliases import AnyArray, NumpyArray
from envcore.toolkit.shots import Camera, Pictures, Shot, Studio


def open_studio(task: JaxTask, shot: Shot) -> Studio:
    """Prepare to draw a task, or refuse a shot that it cannot give."""
    if task.open_studio:
        return task.open_studio(shot)
    if task.make_painter is None:
        remedy = "leave out render_mode" if shot.is_film else 'use obs_type="state"'
        raise OptionError(f"{task.name} cannot be drawn: {remedy}.")
    asked = {
        "depth": shot.has_depth,
        "add_cameras": shot.added_cameras,
        'obs_quality="traced"': shot.quality == "traced",
    }
    for option in filter(asked.get, asked):
        raise OptionError(f"The painter of {task.name} does not take {option}. Leave it out.")
    return _Painters(task.make_painter, shot)


def draw_envs(
    studio: Studio,
    poses: Mapping[str, AnyArray],
    params: Mapping[str, AnyArray],
    rows: NDArray[np.intp],
) -> Pictures:
    """Draw some rows of poses. Where those outnumber the models, the models come round again."""
    return studio.draw(
        len(rows),
        {name: np.asarray(values)[rows] for name, values in poses.items()},
        {name: np.asarray(values)[rows % len(values)] for name, values in params.items()},
    )


@contextlib.contextmanager
def filming(
    task: JaxTask, width: int, height: int, camera: Camera = None
) -> Iterator[Callable[[State], NDArray[np.uint8]]]:
    """Yield a function that turns one env's state into a frame, as `render()` draws it.

    Args:
        task: The simulator.
        width: In pixels.
        height: In pixels.
        camera: A name or an index, or `None` for the default view.

    Raises:
        OptionError: The task cannot be drawn, or has no such camera.
    """

    def frame_of(state: State) -> NDArray[np.uint8]:
        pose = {name: np.asarray(values)[None] for name, values in task.pose(state).items()}
        own = getattr(state, "info", {}).get(OWN_MODEL, {})
        params = {name: np.asarray(values)[None] for name, values in own.items()}
        frame: NDArray[np.uint8] = studio.draw(1, pose, params).colors[0, 0]
        return frame

    shot = Shot(width, height, (camera,), is_film=True)
    with contextlib.closing(open_studio(task, shot)) as studio:
        yield frame_of


class _Painters:
    """A studio that has a painter for each camera."""

    def __init__(self, make_painter: Callable[[int, int, Camera], Painter], shot: Shot) -> None:
        self._shot = shot
        self._painters = [make_painter(shot.width, shot.height, one) for one in shot.cameras]

    def draw(
        self, count: int, poses: Mapping[str, NumpyArray], params: Mapping[str, NumpyArray]
    ) -> Pictures:
        pictures = self._shot.blank(count)
        for env, frames in enumerate(pictures.colors):
            for frame, painter in zip(frames, self._painters, strict=True):
                frame[:] = painter.draw({name: rows[env] for name, rows in poses.items()})
        return pictures

    def close(self) -> None:
        for painter in self._painters:
            painter.close()
