"""Follows a batch's episodes, and decides what the statistics count."""

from collections.abc import Mapping

import numpy as np
from gymnasium.vector import AutoresetMode

from envcore.toolkit.aliases import AnyArray, Observation
from envcore.toolkit.trees import to_numpy
from envcore_baselines_norm import arrays
from envcore_baselines_norm.scaler import Scaler
from envcore_baselines_norm.stats import Moments, NonFiniteError, RunningStats, batch_moments


class Tracker:
    """Feeds a batch's observations and returns to the statistics.

    `returns` are the discounted sums so far, and `ended` marks the envs that the last step ended.
    """

    def __init__(self, scaler: Scaler, num_envs: int, mode: AutoresetMode) -> None:
        self.scaler = scaler
        self.returns: AnyArray = np.zeros(num_envs)
        self.ended: AnyArray = np.zeros(num_envs, bool)
        self.started = False
        self._has_filler_steps = mode is AutoresetMode.NEXT_STEP
        self._shows_last_obs = mode is not AutoresetMode.SAME_STEP

    def reset(self, obs: Observation, mask: AnyArray, learn: bool) -> None:
        """Clear the returns of the masked envs, and count their observations if `learn` is set."""
        self.started = True
        if mask is None:
            self.returns, self.ended = np.zeros(len(self.ended)), np.zeros(len(self.ended), bool)
        else:
            mask = arrays.as_array(mask)
            self.returns = _zeroed(self.returns, mask)
            self.ended = self.ended & ~arrays.like(mask, self.ended)
        for stats, moments in self._observe(obs, mask, learn):
            stats.set(moments)

    def step(
        self,
        obs: Observation,
        reward: AnyArray,
        ended: AnyArray,
        last_obs: Mapping[int, AnyArray],
        learn: bool,
    ) -> None:
        """Follow one step, and count it if `learn` is set. A refused step counts nothing."""
        scaler, wide = self.scaler, arrays.detached(arrays.widen(reward))
        before, self.ended = self.ended, ended
        has_filler = self._has_filler_steps and bool(before.any())
        returns = arrays.like(self.returns, wide)
        try:
            _require_finite(wide, "reward")
            # Baselines never sees an episode's last observation, but only the next one's first.
            goes_on = ~ended if learn and self._shows_last_obs and bool(ended.any()) else None
            updates = self._observe(obs, goes_on, learn)
            for env, last in last_obs.items():
                for part in scaler.parts(last).values():
                    _require_finite(arrays.as_array(part)[None], "last observation", env)
            advanced = returns * scaler.options.gamma + wide
            advanced = _zeroed(advanced, before) if has_filler else advanced
            if learn and scaler.options.normalize_reward:
                counted = ~before if has_filler else None
                updates.append(_joined(scaler.return_stats, advanced, counted, "reward"))
            returns = advanced
        finally:
            self.returns = _zeroed(returns, ended)
        for stats, moments in updates:
            stats.set(moments)

    def _observe(
        self, obs: Observation, counted: AnyArray, learn: bool
    ) -> list[tuple[RunningStats, Moments]]:
        updates = []
        for key, part in self.scaler.parts(obs).items():
            what = f"observation {key!r}" if key else "observation"
            _require_finite(part, what)
            if learn:
                updates.append(_joined(self.scaler.obs_stats[key], part, counted, what))
        return updates


def _zeroed(values: AnyArray, mask: AnyArray) -> AnyArray:
    if isinstance(values, np.ndarray) and isinstance(mask, np.ndarray):
        return np.where(mask, 0.0, values)
    return values * (1 - arrays.like(mask, values))


def _joined(
    stats: RunningStats, batch: AnyArray, counted: AnyArray, what: str
) -> tuple[RunningStats, Moments]:
    moments = stats.joined_with(batch_moments(batch, counted))
    if not arrays.all_finite(moments[1]):
        env = np.abs(to_numpy(batch)).reshape(len(batch), -1).max(axis=1).argmax()
        raise NonFiniteError(
            f"The {what} of env {env} is too large to square. The statistics are unchanged."
        )
    return stats, moments


def _require_finite(batch: AnyArray, what: str, first_env: int = 0) -> None:
    if not arrays.all_finite(batch):
        env = first_env + np.argwhere(~np.isfinite(to_numpy(batch)))[0, 0]
        raise NonFiniteError(
            f"The {what} of env {env} is not finite. The statistics are unchanged; reset that env."
        )
