"""Keeps what happens at each step of some episodes: their trajectories, or only their scores."""

import tempfile
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

from envcore.errors import OptionError
from envcore.evaluation.abilities import ShowsJoints
from envcore.evaluation.running.history import as_arrays
from envcore.evaluation.running.settings import Settings
from envcore.toolkit.aliases import Action, AnySpace, Batch, Info, NumpyArray, Observation
from envcore.toolkit.atomic import reporting_write_errors
from envcore.toolkit.trees import Tree, map_leaves

_STORABLE = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Text)
_LEAST_SIDE = 16  # of a picture, in pixels


class Recording(NamedTuple):
    """One episode, with a row per step.

    `scores` has `"reward"` and each recorded key. `motion` has `observations`, `actions`, and
    perhaps `qpos` and `qvel`. It is empty unless the run keeps trajectories.
    """

    scores: dict[str, NumpyArray]
    motion: dict[str, Tree]


class _Column:
    """The values of one array through an episode."""

    def __init__(self) -> None:
        self._rows: list[Any] = []

    def add(self, row: Any) -> None:
        self._rows.append(np.array(row))

    def array(self) -> NumpyArray:
        return np.array(self._rows)


class _PictureColumn(_Column):
    """One that waits in a temporary file, since a batch's pictures may not fit in memory."""

    def __init__(self, space: spaces.Box) -> None:
        self._space = space
        with reporting_write_errors(tempfile.gettempdir()):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (`array` closes it)

    def add(self, row: Any) -> None:
        with reporting_write_errors(tempfile.gettempdir()):
            self._file.write(np.asarray(row, self._space.dtype).tobytes())

    def array(self) -> NumpyArray:
        with reporting_write_errors(tempfile.gettempdir()), self._file:
            self._file.flush()
            return np.memmap(self._file, self._space.dtype, "r").reshape(-1, *self._space.shape)


class Recorder:
    """Follows the episodes of one batch. Each call takes arrays with a row per env."""

    def __init__(self, envs: Batch, settings: Settings) -> None:
        self._envs, self._settings = envs, settings
        self._scores: dict[int, dict[str, _Column]] = {}
        self._motion: dict[int, dict[str, Tree]] = {}
        if settings.trajectories:
            self._columns_for(envs.single_observation_space)

    @property
    def is_busy(self) -> bool:
        """Whether any episode is being followed."""
        return bool(self._scores)

    def begin(self, envs: list[int], filmed: Iterable[int], obs: Observation) -> None:
        """Follow the new episodes of `envs`, or without trajectories, only those `filmed`."""
        settings, batch = self._settings, self._envs
        for env in envs if settings.trajectories else filmed:
            self._scores[env] = {name: _Column() for name in ("reward", *settings.record)}
        if settings.trajectories:
            states = self._states(obs)
            for env in envs:
                self._motion[env] = {
                    **{name: _Column() for name in states},
                    "observations": self._columns_for(batch.single_observation_space),
                    "actions": self._columns_for(batch.single_action_space, keeps_all=True),
                }
                _add(self._motion[env], states, env)

    def add(
        self, actions: Action, obs: Observation, info: Info, scores: Mapping[str, NumpyArray]
    ) -> None:
        """Keep one step."""
        for env, columns in self._scores.items():
            _add(columns, scores, env)
        if self._motion:
            step = {**self._states(obs), "actions": actions}
            for env, columns in self._motion.items():
                _add(columns, self._with_last_observation(step, info, env), env)

    def finish(self, env: int) -> Recording | None:
        """Return an episode that has ended, if it was followed."""
        if env not in self._scores:
            return None
        parts = (self._scores.pop(env), self._motion.pop(env, {}))
        return Recording(*map_leaves(_finished, parts))

    def _states(self, obs: Observation) -> dict[str, Tree]:
        seen = as_arrays(self._envs.single_observation_space, obs)
        return {"observations": seen, **_joint_states(self._envs.unwrapped)}

    def _with_last_observation(self, step: dict[str, Tree], info: Info, env: int) -> Tree:
        """Undo the restart of an outside batch that shows its next start as an episode ends."""
        if "final_obs" not in info or not info["_final_obs"][env]:
            return step
        last = map_leaves(lambda one: {env: one}, info["final_obs"][env])
        return {**step, "observations": last}

    def _columns_for(self, space: AnySpace, name: str = "", keeps_all: bool = False) -> Tree:
        """Make a tree of columns for a space. A picture that is not asked for gets `None`."""
        if isinstance(space, spaces.Dict):
            return {k: self._columns_for(one, f"{name}/{k}", keeps_all) for k, one in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(self._columns_for(one, name, keeps_all) for one in space)
        if not isinstance(space, _STORABLE):
            raise OptionError(
                f"A trajectory cannot hold a {type(space).__name__} space. Flatten it with a "
                "wrapper, or leave out trajectories."
            )
        if keeps_all or not (isinstance(space, spaces.Box) and _is_picture(space, name)):
            return _Column()
        return _PictureColumn(space) if self._settings.trajectory_pictures else None


def _is_picture(space: spaces.Box, name: str) -> bool:
    if sum(side >= _LEAST_SIDE for side in space.shape) < 2:
        return False
    return len(space.shape) > 2 or space.dtype == np.uint8 or "depth" in name


def _add(columns: Tree, batched: Tree, env: int) -> None:
    if isinstance(columns, dict):
        for key in columns.keys() & batched.keys():
            _add(columns[key], batched[key], env)
    elif isinstance(columns, tuple):
        for column, part in zip(columns, batched, strict=True):
            _add(column, part, env)
    elif columns:
        columns.add(batched[env])


def _finished(column: _Column | None) -> NumpyArray | None:
    return column.array() if column else None


def _joint_states(envs: Batch) -> Mapping[str, NumpyArray]:
    """Read `qpos` and `qvel` from a batch that offers them, or from Gymnasium's MuJoCo envs."""
    if isinstance(envs, ShowsJoints):
        return envs.joint_states()
    if not isinstance(envs, SyncVectorEnv):
        return {}
    datas = [getattr(env.unwrapped, "data", None) for env in envs.envs]
    names = [name for name in ("qpos", "qvel") if hasattr(datas[0], name)]
    return {name: np.array([getattr(data, name) for data in datas]) for name in names}
