"""The built-in `random` policy. An episode's actions depend on its seed alone."""

import copy
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array
from numpy.typing import NDArray

from envcore.toolkit.aliases import Action, Batch, NumpyArray, Observation

# SplitMix64 hashes a counter, so a whole batch draws at once with no generator per env.
_STRIDE = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = (
    (np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)),
    (np.uint64(27), np.uint64(0x94D049BB133111EB)),
)


def _scramble(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for shift, factor in _MIXERS:
        words = (words ^ (words >> shift)) * factor
    return words ^ (words >> np.uint64(31))


def random_policy(envs: Batch, action_steps: int = 1) -> Any:
    """Make the policy that samples actions from the action space."""
    space = envs.single_action_space
    space = batch_space(space, action_steps) if action_steps > 1 else space
    if isinstance(space, Box) and space.is_bounded() and np.issubdtype(space.dtype, np.floating):
        return _UniformPolicy(space, envs.num_envs)
    return _SamplingPolicy(space, envs.num_envs)


class _UniformPolicy:
    """Draws uniform actions from a bounded Box, for the whole batch at once."""

    needs_history = False

    def __init__(self, space: Box, num_envs: int) -> None:
        self._space, self._shape = space, (num_envs, *space.shape)
        self._counters = np.zeros((num_envs, space.low.size), np.uint64)
        self._offsets = np.arange(space.low.size, dtype=np.uint64) * _STRIDE
        self._stride = np.array([space.low.size], np.uint64) * _STRIDE
        self._low = np.broadcast_to(space.low, self._shape).astype(np.float64)
        self._scale = (space.high - self._low) / 2.0**64

    def reset(self, envs: NDArray[np.int64], seeds: list[int]) -> None:
        keys = _scramble(np.array([(seed + 1) % 2**64 for seed in seeds], np.uint64))
        self._counters[envs] = keys[:, None] + self._offsets

    def __call__(self, obs: Observation) -> NumpyArray:
        self._counters += self._stride
        actions = self._low + _scramble(self._counters).reshape(self._shape) * self._scale
        return np.asarray(actions, self._space.dtype)


class _SamplingPolicy:
    """Draws from any space, with a seeded copy of it for each env."""

    needs_history = False

    def __init__(self, space: Any, num_envs: int) -> None:
        self._spaces = [copy.deepcopy(space) for _ in range(num_envs)]

    def reset(self, envs: NDArray[np.int64], seeds: list[int]) -> None:
        for env, seed in zip(envs, seeds, strict=True):
            # Not the seed itself, whose stream the env's start is drawn from.
            self._spaces[env].seed(int(np.random.default_rng([seed, 1]).integers(2**31)))

    def __call__(self, obs: Observation) -> Action:
        space, samples = self._spaces[0], [space.sample() for space in self._spaces]
        out: Any = create_empty_array(space, len(samples))
        return concatenate(space, samples, out)
