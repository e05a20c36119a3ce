"""A plain loop over OGBench, in its own Python. It prints each task's successes and lengths."""

import json

import gymnasium
import numpy as np


def towards_goal(obs, goal):
    gap = goal[..., :2] - obs[..., :2]
    return (gap / np.linalg.norm(gap, axis=-1, keepdims=True)).astype(np.float32)


def make(envs):
    return lambda obs, info: towards_goal(obs, info["goal"])


def episode(env, task, seed):
    np.random.seed(seed), env.action_space.seed(seed)
    obs, first = env.reset(seed=seed, options={"task_id": task})
    length, has_ended = 0, False
    while not has_ended:
        obs, _, terminated, truncated, info = env.step(towards_goal(obs, first["goal"]))
        length, has_ended = length + 1, terminated or truncated
    return bool(info["success"]), length


if __name__ == "__main__":
    env = gymnasium.make("ogbench:pointmaze-medium-v0")
    print(json.dumps({t: [episode(env, t, seed) for seed in range(4)] for t in range(1, 6)}))
