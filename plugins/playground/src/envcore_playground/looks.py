"""How a task is drawn: from which model, with which renderer, and from where."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco_playground._src import mjx_env

from envcore import OptionError
from envcore.jax_batch import JaxTask, filming
from envcore.toolkit.aliases import OptionMap
from envcore.toolkit.mujoco_drawing.studio import Scenery
from envcore_playground.building import Built
from envcore_playground.definitions import TaskDefinition
from envcore_playground.task_models import with_mjx_edits
from envcore_playground.upstream_types import UpstreamEnv

# For the tasks whose own cameras cut off the robot or its object, by how their names begin.
_OVERVIEWS: dict[str, OptionMap] = {
    "Aloha": {"pos": [0, -1.35, 1.0], "lookat": [0, 0, 0.18], "fovy": 55},
    "PandaOpenCabinet": {"pos": [-0.6, -1.6, 1.3], "lookat": [0.2, 0, 0.48]},
    "PandaRobotiq": {"pos": [1.1, 1.5, 1.1], "lookat": [0.33, 0, 0.3]},
    "Panda": {"pos": [1.45, -1.3, 0.95], "lookat": [0.36, 0, 0.33]},
    "Leap": {"pos": [-0.1, 0.52, 0.42], "lookat": [0.16, 0.05, 0.02]},
}


def scenery_of(
    definition: TaskDefinition,
    built: Built,
    with_meshes: Callable[[], UpstreamEnv],
    num_threads: int | None,
) -> Scenery:
    """Describe how a task is drawn. `with_meshes` gives it with its real meshes."""
    model = built.env.mj_model
    overviews = (
        camera
        for start, camera in _OVERVIEWS.items()
        if any(name.startswith(start) for name in definition.stock_names[:1])
    )
    return Scenery(
        lambda: _as_drawn(with_meshes()),
        is_traced=model.nmesh > 0,
        overview=next(overviews, None),
        num_threads=num_threads,
    )


def _as_drawn(env: UpstreamEnv) -> mujoco.MjModel:
    """Give a task's model the shapes that its physics has, where it has changed them for MJX."""
    with contextlib.suppress(OptionError):  # its two models are unlike, and MuJoCo's is drawn
        model = with_mjx_edits(env.mj_model, env.mjx_model)
        for name in (name for name in dir(model) if name.startswith("cam_")):
            getattr(model, name)[:] = getattr(env.mj_model, name)
        return model
    return env.mj_model


def pure_attributes(task: JaxTask, with_meshes: Callable[[], UpstreamEnv]) -> dict[str, Any]:
    """Give a pure env the real robot's `mj_model` and assets, and a `render` that traces it."""
    real = functools.cache(with_meshes)

    def render(
        trajectory: Any,
        height: int = 240,
        width: int = 320,
        camera: str | None = None,
        scene_option: mujoco.MjvOption | None = None,
        modify_scene_fns: Sequence[Callable[[mujoco.MjvScene], None]] | None = None,
    ) -> Any:
        if modify_scene_fns is not None or not _is_usual(scene_option):  # these need OpenGL
            arguments = (height, width, camera, scene_option, modify_scene_fns)
            return mjx_env.render_array(real().mj_model, trajectory, *arguments)
        with filming(task, width, height, camera) as frame_of:
            if isinstance(trajectory, list | tuple):
                return list(map(frame_of, trajectory))
            return frame_of(trajectory)

    return {
        "mj_model": lambda: real().mj_model,
        "model_assets": lambda: real().model_assets,
        "render": lambda: render,
    }


def _is_usual(options: mujoco.MjvOption | None) -> bool:
    """Tell whether some options of a scene show the usual geoms, and nothing more."""
    usual = mujoco.MjvOption()
    return options is None or (
        np.array_equal(options.geomgroup, usual.geomgroup)
        and np.array_equal(options.sitegroup, usual.sitegroup)
        and (options.flags <= usual.flags).all()
    )
