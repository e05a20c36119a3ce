"""Envs that a worker makes. They must run on Gymnasium 0.29 and NumPy 1."""

import ctypes
import os
import subprocess
import sys

import gymnasium
import numpy as np
from gymnasium import spaces

SHARED = [0.0]


class Walk(gymnasium.Env):
    """Action 1 prints and dies, 2 hangs with the interpreter's lock, and 3 raises."""

    observation_space = spaces.Dict(
        place=spaces.Box(-np.inf, np.inf, (2,), np.float64),
        rest=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Text(5), spaces.MultiBinary(2)]),
    )
    action_space = spaces.Discrete(4)

    def __init__(self, randomness="own"):
        self.randomness, self.pid, self.gain = randomness, os.getpid(), 1.0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        if self.randomness == "global" and seed is not None:
            np.random.seed(seed)
        self.place = self.draw()
        SHARED[0] = self.place[0]
        return self.observation(), {"options": options}

    def draw(self):
        if self.randomness == "unseeded":
            return np.random.default_rng().normal(size=2)
        if self.randomness == "forgets to seed":
            return np.random.normal(size=2) + self.action_space.sample()
        return (np.random if self.randomness == "global" else self.np_random).normal(size=2)

    def step(self, action):
        if self.randomness != "own":  # a run's trial of seeds takes random actions
            action = 0
        if action == 1:
            ctypes.CDLL(None).puts(b"last words")
            ctypes.CDLL(None).fflush(None)
            os.abort()
        if action == 2:
            print("about to hang")
            ctypes.PyDLL(None).sleep(3600)
        if action == 3:
            raise KeyError("no such move")
        self.place = self.place + self.draw()
        reward = SHARED[0] if self.randomness == "shared" else self.gain * self.place[0]
        info = {"small": np.float32(0.5), "flag": True, "grid": np.eye(2, dtype=np.uint8)}
        info.update(name="walk", nested={"count": np.int16(3)})
        return self.observation(), reward, bool(self.place[0] > 2), False, info

    def observation(self):
        return {"place": self.place, "rest": (-1, "abc", np.array([0, 1], np.int8))}

    def start_a_child(self, in_own_session=False):
        words = [sys.executable, "-c", "import time; time.sleep(3600)"]
        return subprocess.Popen(words, start_new_session=in_own_session).pid

    def start_a_daemon(self):
        return int(subprocess.check_output("setsid sleep 3600 >&- 2>&- & echo $!", shell=True))


class Mission(spaces.Space):
    pass


class Unfit(Walk):
    def __init__(self, fault):
        self.fault = fault
        assert fault != "as it is made"
        if fault == "space":
            self.observation_space = spaces.Dict(mission=Mission())

    def reset(self, seed=None, options=None):
        assert self.fault != "as it starts"
        return {"place": np.zeros(2), "rest": (-1, "a", np.zeros(2, np.int8))}, {}

    def step(self, action):
        return self.reset()[0], np.ones(2), False, False, {}


gymnasium.register("Unfit-v0", Unfit, disable_env_checker=True)
gymnasium.register("Walk-v0", Walk, max_episode_steps=7)
