"""Makes the `libero/...` ids, in a Python environment of their own."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from envcore import OptionError
from envcore.hookspecs import AnyEnv
from envcore.isolated import Simulator, WorkerOptions
from envcore.options import parse_options, require_bool, require_choice
from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.mujoco_drawing.gl import variables_for_drawing
from envcore_libero import assets
from envcore_libero.tasks import TASKS

_USUAL_CAMERAS = ("agentview", "robot0_eye_in_hand")
_CAMERAS = (*_USUAL_CAMERAS, "frontview", "sideview", "birdview")
SIMULATOR = Simulator(
    "libero",
    Path(__file__).parent / "worker" / "maker.py",
    [
        *("hf-libero==0.1.6", "mujoco==3.2.3", "numpy<2"),
        *("opencv-python-headless<4.12", "pyyaml", "h5py"),  # imported, but not declared
    ],
    # That MuJoCo and NumPy have no wheels for Python 3.13.
    python=None if sys.version_info < (3, 13) else ">=3.10,<3.13",
    # These are for upstream's training, windows and notebooks.
    without=[
        *("hydra-core", "transformers", "einops", "thop", "wandb"),
        *("opencv-python", "pynput", "pytest", "jupytext"),
    ],
    overrides=["robosuite==1.4.1"],
    reset_options=(),
    worker_megabytes=2000,
    uses_global_generators=False,  # each reset sets the state of NumPy's
    reuses_workers=True,
)


@dataclass(frozen=True)
class TaskOptions:
    """The options of a task. docs/libero.md says what each means."""

    protocol: str = "openpi"
    obs_type: str = "pixels_agent_pos"
    control_mode: str = "relative"
    cameras: Sequence[str] = _USUAL_CAMERAS
    depth: bool = False

    def __post_init__(self) -> None:
        require_choice("protocol", self.protocol, ("openpi", "openvla", "lerobot"))
        require_choice("obs_type", self.obs_type, ("pixels_agent_pos", "state"))
        require_choice("control_mode", self.control_mode, ("relative", "absolute"))
        require_bool("depth", self.depth)
        if not (isinstance(self.cameras, list | tuple) and self.cameras):
            raise OptionError(
                f'cameras must be a list such as ["agentview"], not {self.cameras!r}.'
            )
        for camera in self.cameras:
            require_choice("Each of cameras", camera, _CAMERAS)
        if self.obs_type == "state" and (self.depth or tuple(self.cameras) != _USUAL_CAMERAS):
            raise OptionError('obs_type="state" has no pictures. Leave out cameras and depth.')


def worker_variables(python: Path, draws: bool) -> dict[str, str]:
    """Choose a worker's OpenGL, and keep in our cache what its libraries would write at home."""
    home = assets.home()
    return {
        **variables_for_drawing(python, draws),
        "LIBERO_CONFIG_PATH": str(python.parents[1] / "libero-config"),
        "MPLCONFIGDIR": str(home / "matplotlib"),
        "NUMBA_CACHE_DIR": str(python.parents[1] / "kernels"),
        "MESA_SHADER_CACHE_DIR": str(home),
    }


def make_env(env_id: str, num_envs: int | None, given: OptionDict) -> AnyEnv:
    """Make a task as a Gymnasium env, or as a batch."""
    options = parse_options(TaskOptions, given, env_id, WorkerOptions.names_for(num_envs))
    task, draws = TASKS[env_id], options.obs_type != "state" or bool(given.get("render_mode"))
    for_maker = {
        **task._asdict(),
        "prompt": task.sentence,
        "assets": assets.checked_folder(),
        "draws": draws,
    }
    simulator = SIMULATOR if draws else replace(SIMULATOR, worker_megabytes=600)
    return simulator.make(
        num_envs,
        {**given, **asdict(options), **for_maker},
        lambda python: worker_variables(python, draws),
        task.steps(options.protocol),
    )
