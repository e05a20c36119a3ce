"""A run draws only the pictures that its policy reads."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.vector import SyncVectorEnv, VectorWrapper
from hypothesis import given
from hypothesis import strategies as st

from envcore.evaluation.running.rollout import Rollout
from envcore.evaluation.running.settings import Settings


class Clock(gymnasium.Env):
    observation_space = action_space = Box(-1e9, 1e9, (1,), float)

    def reset(self, seed=None, options=None):
        self.time, self.end = 0, 24 if seed is None else 24 - seed
        return np.zeros(1), {}

    def step(self, action):
        self.time += 1
        return np.full(1, self.time), action[0], self.time >= self.end, False, {}


class Clocks(SyncVectorEnv):
    pictures = 0

    def step_drawing(self, actions, drawn):
        obs, *rest = self.step(actions)
        self.pictures += drawn.sum()
        return np.where(drawn[:, None], obs, -1), *rest


def summing(envs, action_steps):
    return lambda obs: (
        np.ones((1, action_steps, 1)) * obs.reshape(len(obs), 1, -1).sum(2)[..., None]
    )


class EveryFourth:
    def __init__(self, envs):
        self.calls = 0

    def __call__(self, obs):
        self.held = self.held if self.calls % 4 else obs
        self.calls += 1
        return self.held

    def reads_next_pictures(self):
        return self.calls % 4 == 0


def played(policy, steps, wrap=lambda envs: envs, seeds=(0,)):
    envs = Clocks([Clock] * 2, autoreset_mode="Disabled")
    settings = Settings("Clock-v0", policy, 0, {}, {}, (), *steps)
    with Rollout(settings, policy, 2, envs=wrap(envs)) as rollout:
        return [row for ended in rollout.run(seeds) for row in ended.rows], envs.pictures


@given(st.integers(1, 4), st.integers(1, 9), st.integers(0, 3))
def test_rows_are_those_of_a_run_that_draws_all_as_under_a_wrapper(obs, actions, latency):
    steps = (obs, actions, latency)
    rows = played(summing, steps, seeds=range(5))[0]
    assert (rows, 0) == played(summing, steps, VectorWrapper, range(5))


@pytest.mark.parametrize(("steps", "pictures"), [((1, 1), 24), ((1, 8), 3), ((2, 8), 6)])
def test_only_what_is_read_is_drawn_and_no_idle_env(steps, pictures):
    assert played(summing, steps)[1] == pictures


def test_a_policy_with_a_queue_says_when_it_reads():
    assert played(EveryFourth, (1, 1)) == (played(EveryFourth, (1, 1), VectorWrapper)[0], 6)
