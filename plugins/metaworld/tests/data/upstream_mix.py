"""Plays upstream's batch of a benchmark, in its own Python: upstream_mix.py FILE BENCHMARK STEPS

Env i starts from its task's goal i. It also draws one small picture with another camera.
"""

import os
import sys
import warnings

import gymnasium
import metaworld
import numpy as np

file, benchmark, steps = sys.argv[1:]
warnings.simplefilter("ignore")
given = {"vector_strategy": "sync", "seed": 42, "use_one_hot": True}
envs = gymnasium.make_vec(f"Meta-World/{benchmark}", **given)
for index, env in enumerate(envs.envs):
    env.get_wrapper_attr("toggle_sample_tasks_on_reset")(False)
    env.unwrapped.set_task(env.get_wrapper_attr("tasks")[index % 50])
first = envs.reset()[0].copy()
actions = np.random.default_rng(0).uniform(-1, 1, (int(steps), envs.num_envs, 4)).astype("f")
states, rewards, terminated, truncated, _ = zip(*map(envs.step, actions), strict=True)
names = [env.get_wrapper_attr("tasks")[0].env_name for env in envs.envs]

drawing = {"render_mode": "rgb_array", "camera_name": "topview", "width": 64, "height": 48}
env = metaworld.env_dict.ALL_V3_ENVIRONMENTS[names[0]](**drawing)
env.set_task(envs.envs[0].get_wrapper_attr("tasks")[7])
env.reset()
env.step(actions[0, 0])
found = {"states": [first, *states], "rewards": rewards, "actions": actions, "names": names}
np.savez(file, **found, terminated=terminated, truncated=truncated, picture=env.render())
os._exit(0)
