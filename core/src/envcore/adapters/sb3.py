"""Adapts a Gymnasium vector env to Stable-Baselines3's `VecEnv`."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from envcore.adapters.episodes import Tally, require_same_step, resets_single_envs
from envcore.errors import OptionError, SetupError
from envcore.toolkit.aliases import Action, Batch, Info, Observation, ReadOnlyInfo, Unchecked
from envcore.toolkit.trees import map_leaves, to_numpy

try:
    from stable_baselines3.common.env_util import is_wrapped
    from stable_baselines3.common.monitor import Monitor
    from stable_baselines3.common.vec_env import VecEnv
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn
except ImportError as error:
    raise SetupError(
        f"SB3VecEnv needs Stable-Baselines3 ({error}). Run: pip install stable-baselines3"
    ) from error

_ABOUT_THE_ENDING = ("final_obs", "final_info", "original_final_obs")


class SB3VecEnv(VecEnv):  # type: ignore[misc]
    """A vector env for Stable-Baselines3. It records episodes as `Monitor` does.

    Args:
        envs: Any Gymnasium vector env with `autoreset_mode="SameStep"`.

    Raises:
        OptionError: It has another mode.
    """

    def __init__(self, envs: Batch) -> None:
        require_same_step(envs, "Stable-Baselines3")
        self.batch = envs
        self._inner: Any = envs.unwrapped
        self._tally, self._began = Tally(envs.num_envs), time.time()
        self._has_started = False
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = {"render_modes": [], **envs.metadata}

    def reset(self) -> Observation:
        """Restart every env, with the seed and options that were set since the last reset."""
        options = self._options[0]
        if all(_equal(other, options) for other in self._options):
            obs, info = self.batch.reset(seed=self._seeds[0], options=dict(options) or None)
            self.reset_infos = _info_per_env(info, self.num_envs)
        else:
            obs = self._reset_each_with_its_options()
        self._reset_seeds()
        self._reset_options()
        self._tally.restart(...)
        self._has_started = True
        return map_leaves(to_numpy, obs)

    def _reset_each_with_its_options(self) -> Observation:
        """Reset the envs one by one, since a batch's reset takes a single dict of options."""
        if not resets_single_envs(self.batch):
            raise OptionError(
                "This batch may be unable to reset some envs alone, so give set_options one dict "
                "for all of them."
            )
        if not self._has_started:  # a batch's first reset must cover every env
            self.batch.reset(seed=self._seeds[0])
        for env, options in enumerate(self._options):
            mask = np.arange(self.num_envs) == env
            obs, info = self.batch.reset(seed=self._seeds, options={**options, "reset_mask": mask})
            self.reset_infos[env] = _info_of(info, env, self.num_envs)
        return obs

    def step_async(self, actions: Action) -> None:
        """Keep the actions for `step_wait`."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Step every env, and return the observations, rewards, dones and an info per env."""
        obs, reward, terminated, truncated, info = self.batch.step(self._actions)
        terminated, done = to_numpy(terminated), to_numpy(terminated | truncated)
        self._tally.count(reward, info)
        running = {key: v for key, v in info.items() if key.lstrip("_") not in _ABOUT_THE_ENDING}
        infos = _info_per_env(running | {"TimeLimit.truncated": done & ~terminated}, self.num_envs)
        if done.any():
            self._describe_endings(np.flatnonzero(done).tolist(), info, infos)
            self._tally.restart(done)
        return map_leaves(to_numpy, obs), to_numpy(reward).astype(np.float32), done, infos

    def _describe_endings(self, ended: list[int], info: ReadOnlyInfo, infos: list[Info]) -> None:
        """Give each ended env the info of its last step, in place of its new episode's."""
        finals = _info_per_env(info.get("final_info", {}), self.num_envs)
        for env in ended:
            first, last = infos[env], finals[env]
            for key in ("TimeLimit.truncated", "original_reward"):
                if key in first:
                    last.setdefault(key, first.pop(key))
            if "success" in last:
                last.setdefault("is_success", bool(last["success"]))
            last["terminal_observation"] = map_leaves(to_numpy, info["final_obs"][env])
            last["episode"] = {
                "r": round(self._tally.returns[env].item(), 6),
                "l": self._tally.lengths[env].item(),
                "t": round(time.time() - self._began, 6),
            }
            self.reset_infos[env], infos[env] = first, last

    def close(self) -> None:
        """Close the vector env."""
        self.batch.close()

    def get_images(self) -> Sequence[Any]:
        """Return a frame for each env."""
        return list(self.batch.render() or [None] * self.num_envs)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Return an attribute of the chosen envs."""
        if isinstance(self._inner, SyncVectorEnv):
            return [env.get_wrapper_attr(attr_name) for env in self._single_envs(indices)]
        if isinstance(self._inner, AsyncVectorEnv):
            # An error in a worker would end it.
            if not all(self._inner.call("has_wrapper_attr", attr_name)):
                raise AttributeError(f"The envs have no attribute {attr_name!r}.")
            values: Any = self._inner.call("get_wrapper_attr", attr_name)
        elif callable(found := getattr(self._inner, attr_name, None)):
            values = [found] * self.num_envs
        elif hasattr(self._inner, "get_attr"):
            values = self._inner.get_attr(attr_name)
        else:
            values = [getattr(self._inner, attr_name)] * self.num_envs
        return [values[env] for env in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Unchecked, indices: VecEnvIndices = None) -> None:
        """Assign an attribute of the chosen envs."""
        if isinstance(self._inner, SyncVectorEnv):
            for env in self._single_envs(indices):
                env.set_wrapper_attr(attr_name, value)
        elif not hasattr(self._inner, "set_attr"):
            self._require_all(indices)
            setattr(self._inner, attr_name, value)
        else:
            chosen = set(self._get_indices(indices))
            old = [] if len(chosen) == self.num_envs else self.get_attr(attr_name)
            values = [value if env in chosen else old[env] for env in range(self.num_envs)]
            self._inner.set_attr(attr_name, values)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call a method of the chosen envs. A native vector env calls it for all or none."""
        if isinstance(self._inner, SyncVectorEnv):
            return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]
        self._require_all(indices)
        if hasattr(self._inner, "call"):
            results = self._inner.call(method_name, *args, **kwargs)
        else:
            results = [getattr(self._inner, method_name)(*args, **kwargs)] * self.num_envs
        return [results[env] for env in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """Say whether each chosen env has a wrapper. This adapter counts as a `Monitor`."""
        if wrapper_class is not Monitor and isinstance(self._inner, SyncVectorEnv):
            return [is_wrapped(env, wrapper_class) for env in self._single_envs(indices)]
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _single_envs(self, indices: VecEnvIndices) -> list[Any]:
        return [self._inner.envs[env] for env in self._get_indices(indices)]

    def _require_all(self, indices: VecEnvIndices) -> None:
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise OptionError(
                "This batch acts on all of its envs at once. Leave out indices, or make it with "
                'vectorization_mode="sync".'
            )


def _equal(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def _info_per_env(info: ReadOnlyInfo, num_envs: int) -> list[Info]:
    """Split a batch's info, in Gymnasium's layout, into a dict for each env."""
    infos: list[Info] = [{} for _ in range(num_envs)]
    for key, value in info.items():
        if key.startswith("_") and key[1:] in info:
            continue
        present = to_numpy(info[f"_{key}"]).tolist() if f"_{key}" in info else [True] * num_envs
        for own, is_present, item in zip(infos, present, _rows(value, num_envs), strict=True):
            if is_present:
                own[key] = item
    return infos


def _info_of(info: ReadOnlyInfo, env: int, num_envs: int) -> Info:
    """Take one env's dict from a batch's info."""

    def own_row(value: Unchecked) -> Unchecked:
        return value[env : env + 1] if getattr(value, "shape", ())[:1] == (num_envs,) else value

    return _info_per_env(map_leaves(own_row, info), 1)[0]


def _rows(value: Unchecked, num_envs: int) -> Any:
    if isinstance(value, Mapping):
        return _info_per_env(value, num_envs)
    if getattr(value, "shape", ())[:1] != (num_envs,):
        return [value] * num_envs
    return to_numpy(value).tolist() if value.ndim == 1 else to_numpy(value)
