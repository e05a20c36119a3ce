"""Upstream's own envs, for manipulation_speed.py. It runs in the simulator's Python.

For each line `SIMULATOR MODE ENVS STEPS` that it reads, it steps such a batch and prints a line.
With the argument `experts`, it plays ten episodes of each of Meta-World's tasks instead.
"""

import functools
import importlib
import multiprocessing
import os
import sys
import warnings

import gymnasium
import numpy as np


def meta_world(name: str = "pick-place-v3"):
    from metaworld.env_dict import ALL_V3_ENVIRONMENTS

    env = ALL_V3_ENVIRONMENTS[name]()
    env._set_task_called, env._partially_observable = True, False
    del env.sawyer_observation_space
    env._freeze_rand_vec, env.seeded_rand_vec = False, True
    return env


def aloha():
    return gymnasium.make("gym_aloha:gym_aloha/AlohaTransferCube-v0", obs_type="pixels_agent_pos")


@functools.cache
def batch(simulator: str, mode: str, count: int):
    if simulator == "MT10":
        importlib.import_module("metaworld")
        envs = gymnasium.make_vec(
            "Meta-World/MT10", vector_strategy=mode, seed=42, use_one_hot=True
        )
        return envs, envs.reset()[0]
    makers = [globals()[simulator]] * count
    if mode == "sync":
        envs = gymnasium.vector.SyncVectorEnv(makers)
    else:
        envs = gymnasium.vector.AsyncVectorEnv(makers, context="spawn")
    return envs, envs.reset(seed=0)[0]


def serve() -> None:
    for line in sys.stdin:
        simulator, mode, count, steps = line.split()
        envs, first = batch(simulator, mode, int(count))
        for _ in range(int(steps)):
            envs.step(first["agent_pos"] if simulator == "aloha" else envs.action_space.sample())
        print("done", flush=True)


def play_experts() -> None:
    from metaworld.policies import ENV_POLICY_MAP

    solved = []
    for name, policy in ENV_POLICY_MAP.items():
        env, expert = meta_world(name), policy()
        for seed in range(1000, 1010):
            env.seed(seed)
            obs = env.reset()[0]
            for _ in range(500):
                obs, _, _, _, info = env.step(expert.get_action(obs.copy()))
                if info["success"]:
                    break
            solved.append(info["success"])
    print(np.mean(solved), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (play_experts if sys.argv[1:] == ["experts"] else serve)()
    for child in multiprocessing.active_children():
        child.kill()
    os._exit(0)  # OpenGL's libraries fail noisily as Python shuts down
