"""Upstream's side of libero_speed.py. It runs in LIBERO's Python, and obeys lines on its input."""

import os
import sys

import numpy as np

answers = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)  # upstream prints

from torchless_libero import OffScreenRenderEnv, benchmark, problem_file  # noqa: E402

name, index = sys.argv[1:]
suite = benchmark.get_benchmark_dict()[f"libero_{name}"]()
starts, file = suite.get_task_init_states(int(index)), problem_file(suite, int(index))
envs = {}

for line in sys.stdin:
    kind, seed, steps = line.split()
    if kind not in envs:
        sizes = {"camera_heights": 256, "camera_widths": 256, "use_camera_obs": kind == "pictures"}
        for earlier in envs.values():  # two OpenGL contexts would spoil each other
            earlier.close()
        envs = {kind: OffScreenRenderEnv(bddl_file_name=file, ignore_done=True, **sizes)}
    env = envs[kind]
    if seed != "-":
        env.reset()
        env.set_init_state(starts[int(seed)])
        for _ in range(10):
            env.step([0, 0, 0, 0, 0, 0, -1])
    for action in np.random.default_rng(0).uniform(-0.3, 0.3, (int(steps), 7)):
        env.step(action)
    print("done", file=answers)
os._exit(0)
