"""Adapts a Gymnasium vector env to rsl_rl's `VecEnv`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from numpy.typing import NDArray

from envcore._host.arguments import ENDLESS
from envcore.actions import checked_action
from envcore.adapters.episodes import Tally, require_same_step, resets_single_envs, step_values
from envcore.errors import OptionError, SetupError
from envcore.toolkit.aliases import Batch, Info, Observation, ReadOnlyInfo, Unchecked
from envcore.toolkit.trees import to_numpy

try:
    import torch
    from rsl_rl.env import VecEnv
    from tensordict import TensorDict
except ImportError as error:
    raise SetupError(f"RslRlVecEnv needs rsl_rl ({error}). Run: pip install rsl-rl-lib") from error


class RslRlVecEnv(VecEnv):  # type: ignore[misc]
    """A vector env for rsl_rl, which it resets. Actions are clipped to the action space.

    A flat observation is the group `policy`, and a Dict's keys are groups.

    Args:
        envs: Any Gymnasium vector env with continuous actions and `autoreset_mode="SameStep"`.
        device: Of the tensors that it gives.
        seed: For the first reset.

    Raises:
        OptionError: It has another mode, or spaces that rsl_rl cannot use.
    """

    def __init__(
        self, envs: Batch, device: torch.device | str = "cpu", seed: int | None = None
    ) -> None:
        require_same_step(envs, "rsl_rl")
        actions, seen = envs.single_action_space, envs.single_observation_space
        if not isinstance(actions, Box):
            raise OptionError(f"rsl_rl needs continuous actions, a Box, and not {actions}.")
        groups = seen.values() if isinstance(seen, Dict) else [seen]
        if not all(isinstance(group, Box) for group in groups):
            raise OptionError(
                f"rsl_rl needs a Box or a Dict of them, not {seen}. Flatten each env: "
                'gymnasium.make_vec(id, num_envs, "sync", {"autoreset_mode": "SameStep"}, '
                "[gymnasium.wrappers.FlattenObservation])."
            )
        self.batch, self._actions, self.device = envs, actions, torch.device(device)
        self.num_envs, self.num_actions = envs.num_envs, int(np.prod(actions.shape))
        self._limit = _time_limit(envs)
        self.max_episode_length = self._limit or ENDLESS
        self.cfg = {"id": envs.spec.id if envs.spec else None, "num_envs": envs.num_envs}
        self.step_dt = _seconds_per_step(envs)
        self._tally = Tally(self.num_envs)
        self.reset(seed)

    @property
    def unwrapped(self) -> "RslRlVecEnv":
        """This adapter itself. rsl_rl's curiosity reward reads `unwrapped.step_dt`."""
        return self

    def reset(self, seed: int | None = None) -> tuple[TensorDict, Info]:
        """Restart every env, and return the observations with an empty dict of extras."""
        self._obs = self._groups(self.batch.reset(seed=seed)[0])
        self._tally.restart(...)
        self._lengths = torch.zeros(self.num_envs, dtype=torch.long, device=self.device)
        return self._obs, {}

    def get_observations(self) -> TensorDict:
        """Return the latest observations, by group."""
        return self._obs

    @property
    def episode_length_buf(self) -> torch.Tensor:
        """Each episode's steps so far. Assign larger counts to make episodes time out sooner."""
        return self._lengths

    @episode_length_buf.setter
    def episode_length_buf(self, counts: torch.Tensor) -> None:
        if self._limit is None or not resets_single_envs(self.batch):
            raise OptionError(
                "episode_length_buf cannot be assigned: this batch has no time limit, or may be "
                "unable to reset some envs alone. Pass init_at_random_ep_len=False."
            )
        self._lengths = counts.to(self.device, torch.long).reshape(self.num_envs).clone()

    def step(self, actions: torch.Tensor) -> tuple[TensorDict, torch.Tensor, torch.Tensor, Info]:
        """Step every env, and return the observations, rewards, dones and extras."""
        box = self._actions
        shape = (self.num_envs, self.num_actions)
        checked = checked_action(to_numpy(actions), shape, box.dtype.type, batched=True)
        obs, reward, terminated, truncated, info = self.batch.step(
            checked.reshape(-1, *box.shape).clip(box.low, box.high)
        )
        terminated, ended = to_numpy(terminated), to_numpy(terminated | truncated)
        self._tally.count(reward, info)
        self._obs, lengths = self._groups(obs), self._lengths + 1
        final = self._obs.clone()
        for env in np.flatnonzero(ended).tolist():
            for name, value in _named(info["final_obs"][env]).items():
                final[name][env] = self._tensor(value)
        cut = ~ended & (to_numpy(lengths) >= self.max_episode_length)
        if cut.any():
            restarted = self._groups(self.batch.reset(options={"reset_mask": cut})[0])
            rows = self._tensor(cut, torch.bool)
            self._obs[rows] = restarted[rows]
        ended = ended | cut
        dones = self._tensor(ended, torch.long)
        self._lengths = lengths * (1 - dones)
        extras = {
            "time_outs": self._tensor(ended & ~terminated, torch.bool),
            "final_obs": final,
            "log": self._log(info, ended),
        }
        self._tally.restart(ended)
        return self._obs, self._tensor(reward), dones, extras

    def _log(self, info: ReadOnlyInfo, ended: NDArray[np.bool_]) -> Info:
        """Collect the mean of each number in the info, and the returns of ended episodes."""
        names = [
            key
            for key, value in info.items()
            if not key.startswith("_")
            and getattr(value, "shape", None) == (self.num_envs,)
            and to_numpy(value).dtype.kind in "biuf"
        ]
        log = {f"Info/{key}": float(np.nanmean(step_values(info, key, np.nan))) for key in names}
        if ended.any():
            log["Episode/return"] = self._tensor(self._tally.returns[ended])
        return log

    def _tensor(self, value: Unchecked, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        value = value if torch.is_tensor(value) else torch.from_numpy(np.array(value))
        return value.to(self.device, dtype)

    def _groups(self, obs: Observation) -> TensorDict:
        tensors = {name: self._tensor(value) for name, value in _named(obs).items()}
        return TensorDict(tensors, batch_size=[self.num_envs], device=self.device)

    def close(self) -> None:
        """Close the vector env."""
        self.batch.close()


def _named(obs: Observation) -> Mapping[str, Any]:
    return obs if isinstance(obs, Mapping) else {"policy": obs}


def _time_limit(envs: Any) -> int | None:
    inner = envs.unwrapped
    if isinstance(inner, SyncVectorEnv | AsyncVectorEnv):
        is_limited = all(inner.call("has_wrapper_attr", "_max_episode_steps"))
        limit = max(inner.get_attr("_max_episode_steps")) if is_limited else None
    else:
        limit = getattr(inner, "max_episode_steps", None)
    return limit if limit is not None and limit < ENDLESS else None


def _seconds_per_step(envs: Any) -> float:
    """Find the simulated time of a step: the task's, or else that of a frame, or else 1."""
    inner = envs.unwrapped
    if seconds := getattr(getattr(inner, "task", None), "seconds_per_step", None):
        return float(seconds)
    if isinstance(inner, SyncVectorEnv | AsyncVectorEnv) and all(
        inner.call("has_wrapper_attr", "dt")
    ):
        return float(inner.get_attr("dt")[0])
    return 1 / float(envs.metadata.get("render_fps") or 1)
