"""One task of LIBERO as a Gymnasium env, under one of the scripts' protocols."""

from types import SimpleNamespace
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from . import upstream  # noqa: F401 (first, since it prepares robosuite's import)
from .arm import Arm
from .protocols import PROTOCOLS, Tree
from .scene import Scene

_SETTLING_STEPS, _STILL = 10, [0.0] * 6 + [-1.0]
# robosuite's sensors keep a clock of their own, which a start moves on by two substeps. So they
# are read after the 24th substep of 25.
_SAMPLED_SUBSTEP = 23
_FILM_SIDE = 256

Step = tuple[Any, float, bool, bool, dict[str, Any]]


class Task(gymnasium.Env[Any, Any]):
    """A task whose episodes follow from their seeds. Its owner enforces the time limit."""

    metadata: ClassVar[dict[str, Any]] = {  # type: ignore[misc]
        "render_modes": ["rgb_array"],
        "render_fps": 20,
        "independent_starts": True,
    }

    def __init__(self, scene: Scene, options: Any) -> None:
        self._scene, self._options, self._protocol = scene, options, PROTOCOLS[options.protocol]
        self.num_starts = len(scene.starts)
        # The state at the end of the last step, and what its observation was made from.
        self._state = self._seen = scene.state()
        self._readings, self._hand_matrix = scene.readings(), np.eye(3)
        self.action_space = Box(-1, 1, (7,), np.float32)
        self.observation_space = _space_of(self._observation(self._blank))

    @property
    def data(self) -> Any:
        """The joints' positions and velocities, as `qpos` and `qvel`."""
        return SimpleNamespace(**self._state)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode: place the fixtures, load a stored start, and let the objects settle."""
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**32)) if seed is None else seed
        scene, start = self._scene, seed % self.num_starts
        if self._protocol.script_seed is None:
            scene.reset_seeded(seed)
        else:
            scene.reset_in_turn(self._protocol.script_seed, start)
        scene.load_start(start)
        scene.env.step(
            _STILL
        )  # its controller acts once on what it saw before the start was loaded
        self._arm, self._state = Arm(scene.env.robots[0]), scene.state()
        for _ in range(_SETTLING_STEPS - 1):
            self._advance(_STILL)
        self._arm.controller.use_delta = self._options.control_mode == "relative"
        return self._observation(self._draw), {"is_success": False, "prompt": self._options.prompt}

    def step(self, action: Any) -> Step:
        """Take one step, and return Gymnasium's five values."""
        outcome = self._outcome(action)
        return self._observation(self._draw), *outcome

    def step_without_pictures(self, action: Any) -> Step:
        """Take one step, and give `None` in place of each picture."""
        outcome = self._outcome(action)
        return self._observation(lambda camera: (None, None)), *outcome

    def _outcome(self, action: Any) -> tuple[float, bool, bool, dict[str, Any]]:
        if not self._advance(action):
            return 0.0, False, True, {"is_success": False, "diverged": True}
        has_succeeded = bool(self._scene.env._check_success())
        return float(has_succeeded), has_succeeded, False, {"is_success": has_succeeded}

    def _advance(self, action: Any) -> bool:
        """Step the physics, and tell whether it stayed sane. If not, the state stays as it was."""
        scene = self._scene
        scene.load(self._state)
        for substep in self._arm.substeps(action):
            if substep == _SAMPLED_SUBSTEP - 1:
                seen = scene.state()  # MuJoCo's positions of bodies lag its joints by a substep
            elif substep == _SAMPLED_SUBSTEP:
                readings = scene.readings()
        if scene.has_diverged:
            return False
        scene.env._post_process()
        self._state, self._seen, self._readings = scene.state(), seen, readings
        self._hand_matrix = self._arm.controller.ee_ori_mat
        return True

    def _observation(self, draw: Any) -> Tree:
        if self._options.obs_type == "state":
            return self._readings
        pictures, depths = {}, {}
        for camera in self._options.cameras:
            key = self._protocol.key_of(camera)
            pictures[key], depths[key] = draw(camera)
        obs = self._protocol.observation(pictures, self._readings, self._hand_matrix)
        return {**obs, "depth": depths} if self._options.depth else obs

    def _draw(self, camera: str) -> tuple[Any, Any]:
        self._scene.show(self._seen)
        pixels, depths = self._scene.camera.draw(camera, self._protocol.drawn, self._options.depth)
        return self._protocol.picture(pixels), None if depths is None else self._protocol.turned(
            depths
        )

    def _blank(self, camera: str) -> tuple[Any, Any]:
        shown, drawn = self._protocol.shown, self._protocol.drawn
        return np.zeros((shown, shown, 3), np.uint8), np.zeros((drawn, drawn, 1), np.float32)

    def render(self) -> Any:
        """Draw the main camera's view, turned upright as in the scripts' videos."""
        self._scene.show(self._seen)
        return self._scene.camera.draw("agentview", _FILM_SIDE)[0][::-1, ::-1]


def _space_of(example: Any) -> Any:
    if isinstance(example, dict):
        return Dict([(key, _space_of(part)) for key, part in example.items()])
    low, high = (0, 255) if example.dtype == np.uint8 else (-np.inf, np.inf)
    return Box(low, high, example.shape, example.dtype.type)


def make(suite: str, name: str, assets: str, draws: bool, **options: Any) -> Task:
    """Make a task. `options` has the fields of `TaskOptions`, and the task's `prompt`."""
    return Task(Scene.shared(suite, name, assets, draws), SimpleNamespace(**options))
