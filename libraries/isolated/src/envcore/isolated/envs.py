"""The Gymnasium env and vector env whose simulator runs in worker processes."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import concatenate, create_empty_array
from numpy.typing import NDArray

from envcore.batching import NativeBatch, require_memory, with_masks
from envcore.errors import OptionError, ResetNeededError
from envcore.isolated.actions import checked_actions
from envcore.isolated.remote import RemoteEnvs
from envcore.options import require_seed
from envcore.toolkit.aliases import (
    Action,
    AnySpace,
    Info,
    NumpyArray,
    Observation,
    OptionDict,
    OptionMap,
    Rendering,
    ResetResult,
    StepResult,
    Unchecked,
)
from envcore.toolkit.hosting import merged_infos
from envcore.toolkit.trees import leaves

_OWN_LIMIT = "envcore_time_limit"  # in the metadata of an env that enforces a limit of its own
_COPIES = 10  # of an observation: in Gymnasium's batched space, the workers, and this process
_RENDER: tuple[object, ...] = ("call", "render", (), {})
_FRAME_COPIES = 4  # in a worker, in shared memory, and the caller's old and new one
_NUMBERS = (int, float, np.number, np.bool_)


class IsolatedEnv(gymnasium.Env[Observation, Action]):
    """One env in a worker of its own, as `Simulator.make` gives it.

    Attributes:
        worker_versions: Those of the worker's Python and packages.
        num_starts: How many starts an env has, if it has few.
    """

    def __init__(self, remote: RemoteEnvs) -> None:
        self._remote, self.worker_versions = remote, remote.versions
        self.num_starts = remote.num_starts
        self.metadata, self.render_mode = remote.metadata, remote.options.render_mode
        self.observation_space, self.action_space = remote.observation_space, remote.action_space
        self._has_episode = False

    def reset(self, *, seed: int | None = None, options: OptionDict | None = None) -> ResetResult:
        """Start an episode, in a new worker if the last one has failed."""
        seed = require_seed(seed)
        self._remote.require_reset_options(options or {})
        super().reset(seed=seed)
        self._has_episode = False
        self._remote.revive()
        obs, info = self._remote.run({0: ("reset", seed, options)})[0]
        self._has_episode = True
        return obs, info

    def step(self, action: Action) -> StepResult:
        """Take one step, and return Gymnasium's five values."""
        (action,) = checked_actions(self.action_space, action, None)
        if not self._has_episode:
            raise ResetNeededError("Call reset() first.")
        self._has_episode = False  # in case the step fails
        obs, reward, terminated, truncated, info = self._remote.run({0: ("step", action, True)})[0]
        self._has_episode = True
        return obs, reward, terminated, truncated, info

    def call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """Return an attribute of the worker's env, or the result of one of its methods.

        Args:
            name: Of the method or attribute.
            args: For the method.
            kwargs: For the method.
        """
        return self._remote.run({0: ("call", name, args, kwargs)})[0]

    def render(self) -> Rendering:
        """Draw a frame, if the env was made with a render mode."""
        return self.call("render") if self.render_mode else None

    def close(self) -> None:
        """End the worker."""
        self._remote.close()


class IsolatedVectorEnv(NativeBatch):
    """A vector env that is spread over workers, as `Simulator.make` gives it.

    `call`, `get_attr` and `set_attr` reach the workers' envs, for names that the vector env lacks.

    Attributes:
        worker_versions: Those of the workers' Python and packages.
        num_starts: How many starts an env has, if it has few.
        worker_files: The source files that the workers have loaded, apart from installed ones.
    """

    def __init__(self, remote: RemoteEnvs, **episodes: Any) -> None:
        self.worker_files = remote.files
        self._remote, self.worker_versions = remote, remote.versions
        self.num_starts = remote.num_starts
        self.metadata, self.render_mode = remote.metadata, remote.options.render_mode
        one = leaves(create_empty_array(remote.observation_space, 1))
        require_memory(remote.count, _COPIES * sum(getattr(part, "nbytes", 0) for part in one))
        super().__init__(remote.count, remote.observation_space, remote.action_space, **episodes)
        self.options, self._frame_bytes, self._seeds_globals = remote.options, 0, False
        self._latest: list[Observation] = [None] * self.num_envs
        self._steps, self._ended = np.zeros(self.num_envs, int), np.zeros(self.num_envs, bool)

    def reset(self, *, seed: Unchecked = None, options: OptionDict | None = None) -> ResetResult:
        """Start new episodes in all envs, or in those of `options["reset_mask"]`."""
        request = self.parse_reset(seed, options)
        self._remote.require_reset_options(request.options)
        self.started = False
        self._remote.revive()
        envs = np.flatnonzero(request.mask).tolist()
        infos = self._restart({env: (request.seeds[env], request.options or None) for env in envs})
        self.started = True
        return self._observations(), _merged(infos)

    def _restart(self, arguments: dict[int, tuple[int | None, OptionDict | None]]) -> list[Info]:
        """Reset some envs, each with its seed and options. Return an info for every env."""
        infos: list[Info] = [{} for _ in range(self.num_envs)]
        calls = {env: ("reset", *given, self._seeds_globals) for env, given in arguments.items()}
        for env, (obs, info) in self._remote.run(calls).items():
            self._latest[env], infos[env], self._steps[env], self._ended[env] = obs, info, 0, False
        return infos

    def seed_globals_at_reset(self) -> None:
        """From now on, give each env's seed to `random`, NumPy and its action space too."""
        self._seeds_globals = True

    def step(self, actions: Action) -> StepResult:
        """Step every env, and return Gymnasium's five values."""
        return self.step_drawing(actions, np.ones(self.num_envs, bool))

    def step_drawing(self, actions: Action, drawn: NDArray[np.bool_]) -> StepResult:
        """Step with some `actions`. An env that is not `drawn` may show an earlier image."""
        return self.step_some(actions, np.ones(self.num_envs, bool), drawn)

    def step_some(
        self, actions: Action, stepped: NDArray[np.bool_], drawn: NDArray[np.bool_]
    ) -> StepResult:
        """Do `step_drawing` for the envs that are `stepped`. The others get no reward or info."""
        self.require_started()
        rows = checked_actions(self.single_action_space, actions, self.num_envs)
        waits = self._ended & (self.autoreset_mode is AutoresetMode.NEXT_STEP)
        calls = {
            env: ("reset", None, None) if waits[env] else ("step", rows[env], bool(drawn[env]))
            for env in np.flatnonzero(stepped).tolist()
        }
        self.started = False  # in case the step fails
        reward, infos = np.zeros(self.num_envs), [dict[str, Any]()] * self.num_envs
        terminated, truncated = np.zeros((2, self.num_envs), bool)
        for env, (obs, *outcome, info) in self._remote.run(calls).items():
            self._latest[env], infos[env] = _filled(obs, self._latest[env]), info
            if outcome:
                reward[env], terminated[env], truncated[env] = outcome
        self._steps += stepped
        self._steps[stepped & waits] = 0
        if self.max_episode_steps:
            truncated |= stepped & (self._steps >= self.max_episode_steps)
        self._ended = np.where(stepped, terminated | truncated, self._ended)
        if self.autoreset_mode is AutoresetMode.SAME_STEP and self._ended.any():
            infos = self._restart_ended(infos)
        self.started = True
        return self._observations(), reward, terminated, truncated, _merged(infos)

    def _restart_ended(self, infos: list[Info]) -> list[Info]:
        last, ended = list(self._latest), np.flatnonzero(self._ended).tolist()
        firsts = self._restart(dict.fromkeys(ended, (None, None)))
        for env in ended:
            infos[env] = {"final_obs": last[env], "final_info": infos[env], **firsts[env]}
        return infos

    def _observations(self) -> Observation:
        return _stacked(self.single_observation_space, self._latest)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return an attribute, or a method's result, of each env.

        Args:
            name: Of the method or attribute.
            args: For the method.
            kwargs: For the method.
        """
        if hasattr(self, name) or name == "_max_episode_steps":
            return super().call(name, *args, **kwargs)
        return self._each([("call", name, args, kwargs)] * self.num_envs)

    def call_each(self, name: str, arguments: Sequence[Any]) -> tuple[Any, ...]:
        """Call a method of every env, each with an argument of its own, and return the results.

        Args:
            name: Of the method.
            arguments: One for each env.
        """
        return self._each([("call", name, [one], {}) for one in arguments])

    def set_attr(self, name: str, values: Any) -> None:
        """Assign an attribute that the vector env or its envs have.

        Args:
            name: Of the attribute.
            values: A list or tuple with one for each env; anything else is for all.
        """
        if hasattr(self, name) or hasattr(self.options, name) or name == "_max_episode_steps":
            super().set_attr(name, values)
            return
        each = values if isinstance(values, list | tuple) else [values] * self.num_envs
        try:
            self._each([("assign", name, one) for one in each])
        except AttributeError as error:
            raise OptionError(f"These envs have no attribute {name!r} to assign.") from error

    def _each(self, calls: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
        if len(calls) != self.num_envs:
            raise OptionError(f"Got {len(calls)} values for {self.num_envs} envs: give one each.")
        results = self._remote.run(dict(enumerate(calls)))
        return tuple(results[env] for env in range(self.num_envs))

    def render(self) -> Rendering:
        """Draw a frame for each env, if the vector env was made with a render mode."""
        if not self.render_mode:
            return None
        if not self._frame_bytes:
            self._frame_bytes = np.asarray(self.render_env(0)).nbytes
        require_memory(self.num_envs, _FRAME_COPIES * self._frame_bytes)
        return self._each([_RENDER] * self.num_envs)

    def joint_states(self) -> dict[str, NumpyArray]:
        """Give every env's `qpos` and `qvel`, if it has MuJoCo's `data`."""
        states = self._each([("joints",)] * self.num_envs)
        return {name: np.array([one[name] for one in states]) for name in states[0]}

    def render_env(self, index: int) -> Rendering:
        """Draw a frame for the env at `index` alone, if there is a render mode."""
        return self._remote.run({int(index): _RENDER})[index] if self.render_mode else None

    def film_frame(self, index: int) -> Rendering:
        """Draw a frame of a video: by the env's own `film_frame`, if it has one."""
        return self._remote.run({int(index): ("film",)})[index]

    def close_extras(self, **kwargs: Any) -> None:
        """End the workers."""
        self._remote.close()


class _EnvWithOwnLimit(IsolatedEnv):
    def choose_limit(self, explicit: int | None) -> int | None:
        limit: int | None = self.metadata[_OWN_LIMIT]  # its maker was given the explicit one
        return limit


class _BatchWithOwnLimit(IsolatedVectorEnv):
    @property
    def max_episode_steps(self) -> int | None:
        """The time limit, which may be assigned."""
        limit: int | None = self.metadata[_OWN_LIMIT]
        return limit

    @max_episode_steps.setter
    def max_episode_steps(self, steps: int | None) -> None:
        if steps != self.max_episode_steps:
            self._remote.set_time_limit(steps)
            self.metadata[_OWN_LIMIT] = steps


class _EnvWithDefaultLimit(IsolatedEnv):
    def __init__(self, remote: RemoteEnvs, default_limit: int) -> None:
        super().__init__(remote)
        self._default_limit = default_limit

    def choose_limit(self, explicit: int | None) -> int | None:
        return explicit or self._default_limit


class _BatchWithDefaultLimit(IsolatedVectorEnv):
    def __init__(self, remote: RemoteEnvs, default_limit: int, **episodes: Any) -> None:
        super().__init__(remote, **episodes)
        self._default_limit = default_limit

    def choose_limit(self, explicit: int | None) -> int | None:
        if explicit is None:
            self.max_episode_steps = self._default_limit
        return self.max_episode_steps


def single_env_of(remote: RemoteEnvs, default_limit: int | None) -> IsolatedEnv:
    """Give one remote env Gymnasium's interface."""
    if default_limit:
        return _EnvWithDefaultLimit(remote, default_limit)
    return (_EnvWithOwnLimit if _OWN_LIMIT in remote.metadata else IsolatedEnv)(remote)


def batch_of(
    remote: RemoteEnvs, episodes: OptionMap, default_limit: int | None
) -> IsolatedVectorEnv:
    """Give some remote envs the interface of Gymnasium's batches."""
    try:
        if default_limit:
            return _BatchWithDefaultLimit(remote, default_limit, **episodes)
        if _OWN_LIMIT not in remote.metadata:
            return IsolatedVectorEnv(remote, **episodes)
        limit = remote.metadata[_OWN_LIMIT]
        return _BatchWithOwnLimit(remote, **{**episodes, "max_episode_steps": limit})
    except BaseException:
        remote.close()
        raise


def _stacked(space: AnySpace, rows: list[Observation]) -> Observation:
    """Batch observations as Gymnasium does, but several times as fast for a Dict of many Boxes."""
    if isinstance(space, gymnasium.spaces.Dict):
        return {
            key: _stacked(part, [row[key] for row in rows]) for key, part in space.spaces.items()
        }
    if isinstance(space, gymnasium.spaces.Box) and np.shape(rows[0]) == space.shape:
        return np.array(rows, space.dtype)
    empty: Observation = create_empty_array(space, len(rows), np.empty)
    return concatenate(space, rows, empty)


def _filled(obs: Observation, earlier: Observation) -> Observation:
    """Put an earlier picture wherever an observation has `None`, since it was not drawn."""
    if isinstance(obs, dict):
        return {key: _filled(part, earlier[key]) for key, part in obs.items()}
    return earlier if obs is None else obs


def _merged(infos: list[Info]) -> Info:
    """Lay infos out as Gymnasium does. Numbers and texts that all have are done at once."""
    given = [info for info in infos if info]
    keys = given[0].keys() if given else {}.keys()
    if "final_obs" not in keys and all(info.keys() == keys for info in given):
        columns = {key: [info.get(key, False) for info in infos] for key in keys}
        texts = {key for key in keys if all(isinstance(one, str) for one in columns[key])}
        if all(isinstance(one, _NUMBERS) for key in keys - texts for one in columns[key]):
            arrays = {key: np.array(columns[key], object if key in texts else None) for key in keys}
            return with_masks(arrays, np.array(list(map(bool, infos))))
    return merged_infos(infos)
