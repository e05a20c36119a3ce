import os

import numpy as np


def steady(envs):
    return lambda obs: np.full((envs.num_envs, 1), float(os.environ.get("TORQUE", 0.5)))


def unseeded(envs):
    return lambda obs: np.random.default_rng().normal(size=(envs.num_envs, 1))
