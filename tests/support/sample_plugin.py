"""The source of a sound plugin, which tests install and then spoil."""

SOURCE = """
import os, time
import gymnasium, numpy as np
import envcore
from envcore.actions import checked_action
from envcore.batching import batch_options, parse_autoreset_mode
from envcore.options import reject_unknown

class Walk(gymnasium.Env):
    def __init__(self, render_mode=None, stride=0.1, **unknown):
        reject_unknown(unknown, ["render_mode", "stride"], "Walk")
        self.metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
        self.render_mode, self.stride = render_mode, stride
        self.observation_space = gymnasium.spaces.Box(-1, 1, (2,), float)
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.np_random.uniform(-1, 1, 2)
        return self.at.copy(), {}

    def step(self, action):
        self.at = (self.at + self.stride * checked_action(action, (2,))).clip(-1, 1)
        return self.at.copy(), float(self.at[0]), False, False, {}

    def render(self):
        return np.zeros((8, 8, 3), np.uint8)

    def close(self):
        pass

class Walks(gymnasium.vector.SyncVectorEnv):
    def __init__(self, count, max_episode_steps=9, autoreset_mode="NextStep", **options):
        make = lambda: gymnasium.wrappers.TimeLimit(Walk(**options), max_episode_steps)
        super().__init__([make] * count, autoreset_mode=parse_autoreset_mode(autoreset_mode))

    def step(self, actions):
        return super().step(checked_action(actions, (self.num_envs, 2), batched=True))

@envcore.hookimpl
def describe():
    walk = envcore.EnvInfo("NAME/Walk-v0", "Walk about.", 9, True)
    return envcore.Catalog([walk], ["NAME/same"], ["NAME/plain"])

@envcore.hookimpl
def make_env(num_envs, options):
    return Walk(**options) if num_envs is None else Walks(num_envs, **options)

@envcore.hookimpl
def wrap(env):
    return env

@envcore.hookimpl
def render(env):
    return env.render()
"""


def plugin(name, old="", new=""):
    assert old in SOURCE
    return SOURCE.replace(old, new).replace("NAME", name)
