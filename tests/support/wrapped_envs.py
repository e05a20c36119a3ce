"""Ids with wrappers of their own, which read the time limit or the ends of episodes."""

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import WrapperSpec


class Masking(gymnasium.Wrapper):
    def step(self, action):
        *outcome, info = self.env.step(action)
        return *outcome, {**info, "seen": np.ma.masked_less(outcome[0], 0)}


def spec_of(wrapper, **options):
    return WrapperSpec(wrapper.__name__, f"{wrapper.__module__}:{wrapper.__name__}", options)


PENDULUM = gymnasium.spec("Pendulum-v1").entry_point
for name, own in {
    "Timed": [spec_of(wrappers.TimeAwareObservation, normalize_time=True)],
    "Counted": [spec_of(wrappers.TimeAwareObservation), spec_of(wrappers.RecordEpisodeStatistics)],
    "Skipping": [spec_of(wrappers.MaxAndSkipObservation, skip=3), spec_of(Masking)],
}.items():
    gymnasium.register(f"{name}-v0", PENDULUM, max_episode_steps=20, additional_wrappers=tuple(own))
gymnasium.register("Endless-v0", PENDULUM)
