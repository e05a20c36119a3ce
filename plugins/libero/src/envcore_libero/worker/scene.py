"""One task's model, which all the envs of a worker share, and the starts of its episodes."""

import contextlib
import ctypes
import functools
import gc
from typing import Any, ClassVar

import mujoco
import numpy as np
from robosuite.utils.errors import RandomizationError

from . import upstream
from .camera import Camera
from .rebuilding import MODEL_FIELDS, built_once

_DATA_FIELDS = ("qpos", "qvel", "qacc_warmstart", "ctrl")
_MOST_TRIES = 1000
_BAD_NUMBERS = [
    getattr(mujoco.mjtWarning, f"mjWARN_BAD{name}").value for name in ("QPOS", "QVEL", "QACC")
]


def _release_memory() -> None:
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc would keep it
        trim(0)


class Scene:
    """A task's model and its one `MjData`. An env loads its own state into them for each step.

    Attributes:
        env: Upstream's env.
        starts: The task's stored states.
    """

    _latest: ClassVar[dict[tuple[Any, ...], "Scene"]] = {}

    @classmethod
    def shared(cls, *arguments: Any) -> "Scene":
        """Return the scene of these arguments. Any other is freed first, so that memory is flat."""
        if arguments not in cls._latest:
            while cls._latest:
                cls._latest.popitem()[1]._free_camera()
            _release_memory()
            cls._latest[arguments] = cls(*arguments)
        return cls._latest[arguments]

    def __init__(self, suite: str, name: str, assets: str, draws: bool) -> None:
        upstream.use_assets(assets)
        self.env = built_once(upstream.problem_file(suite, name), has_textures=draws)
        self.starts = upstream.stored_starts(suite, name)
        self._model, self._data = self.env.sim.model._model, self.env.sim.data._data
        self._live = {name: getattr(self._model, name) for name in MODEL_FIELDS}
        self._live |= {name: getattr(self._data, name) for name in _DATA_FIELDS}
        # For each seed of a script: the generator's state and the sets of samplers at each reset.
        self._histories: dict[int, list[tuple[Any, int]]] = {}

    @functools.cached_property
    def camera(self) -> Camera:
        """What draws the state that is loaded."""
        return Camera(self._model, self._data)

    def _free_camera(self) -> None:
        if "camera" in vars(self):
            self.camera.free()

    def state(self) -> dict[str, Any]:
        """Copy all that an episode's later steps depend on, apart from its controller."""
        return {name: values.copy() for name, values in self._live.items()}

    def load(self, state: dict[str, Any]) -> None:
        """Go on from a state."""
        for name, values in state.items():
            self._live[name][:] = values
        self._data.warning.number[:] = 0

    def show(self, state: dict[str, Any]) -> None:
        """Load a state, to draw it."""
        self.load(state)
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            stage(self._model, self._data)

    @property
    def has_diverged(self) -> bool:
        """Whether MuJoCo has met a number that is too large, and so has reset the state."""
        return bool(self._data.warning.number[_BAD_NUMBERS].any())

    def readings(self) -> dict[str, Any]:
        """Sample upstream's observation, which has no pictures."""
        return dict(self.env._get_observations(force_update=True))

    def reset_in_turn(self, script_seed: int, episode: int) -> None:
        """Reset as a script does that seeds a new env once, and has reset it `episode` times."""
        first = np.random.RandomState(script_seed).get_state(), 1
        history = self._histories.setdefault(script_seed, [first])
        for turn in range(min(episode, len(history) - 1), episode + 1):
            history[turn + 1 : turn + 2] = [self._reset(*history[turn])]

    def reset_seeded(self, seed: int) -> None:
        """Reset as LeRobot does, which seeds an env that it has made and reset once."""
        words = seed if seed < 2**32 else np.random.SeedSequence(seed).generate_state(4)
        self._reset(np.random.RandomState(words).get_state(), 2)

    def _reset(self, generator: Any, sets: int) -> tuple[Any, int]:
        """Reset an env that has some sets of samplers. Return what the next reset starts with."""
        np.random.set_state(generator)
        self.env.object_property_initializers = self.env.initializers * sets
        for tries in range(1, _MOST_TRIES):
            with contextlib.suppress(RandomizationError):
                self.env.reset()
                return np.random.get_state(), sets + tries
        raise RandomizationError(f"LIBERO could not place its objects in {_MOST_TRIES} tries.")

    def load_start(self, index: int) -> None:
        """Put the robot and the objects of a reset env where a stored start has them."""
        self.env.sim.set_state_from_flattened(self.starts[index])
        self.env.sim.forward()
        self.env._post_process()
