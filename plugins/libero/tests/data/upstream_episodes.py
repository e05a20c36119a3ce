"""Plays given actions on LIBERO itself, in its own Python, as the three scripts do.

Its arguments are a file with the request and a file for the answer. To save minutes, a picture is
really drawn only in the steps that are asked for.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
from torchless_libero import OffScreenRenderEnv, benchmark, problem_file

STILL = [0, 0, 0, 0, 0, 0, -1]


def is_drawing(answer):
    from robosuite.utils.binding_utils import MjSim

    def blank(sim, width, height, depth, **_):
        picture = np.zeros((height, width, 3), np.uint8)
        return (picture, picture[..., 0]) if depth else picture

    MjSim.draws = getattr(MjSim, "draws", MjSim.render)
    MjSim.render = MjSim.draws if answer else blank


def started(suite, index, request):
    """Yield an env that has just been reset, for each seed."""
    side = 360 if request["protocol"] == "lerobot" else 256
    sizes = {"camera_heights": side, "camera_widths": side, "camera_depths": request["depth"]}
    if request["protocol"] == "lerobot":
        for seed in request["seeds"]:
            env = OffScreenRenderEnv(bddl_file_name=problem_file(suite, index), **sizes)
            env.reset(), env.seed(seed), env.reset()
            yield seed, env
            env.close()
        return
    env = OffScreenRenderEnv(bddl_file_name=problem_file(suite, index), **sizes)
    env.seed({"openpi": 7, "openvla": 0}[request["protocol"]])
    for episode in range(max(request["seeds"]) + 1):
        env.reset()
        if episode in request["seeds"]:
            yield episode, env


def played(request):
    suite, index = benchmark.get_benchmark_dict()[request["suite"]](), request["index"]
    found = {"prompt": suite.get_task(index).language}
    is_drawing(False)
    for seed, env in started(suite, index, request):
        env.set_init_state(suite.get_task_init_states(index)[seed % 50])
        actions, steps = request["actions"][request["seeds"].index(seed)], []
        for number, action in enumerate([STILL] * 10 + actions, -9):
            is_drawing(number in request["drawn"])
            env.robots[0].controller.use_delta = number <= 0 or not request["absolute"]
            obs, reward, done, _ = env.step(action)
            more = {"qpos": env.sim.data.qpos, "mat": env.robots[0].controller.ee_ori_mat}
            steps.append(
                {**obs, **{k: v.copy() for k, v in more.items()}, "reward": reward, "done": done}
            )
        is_drawing(False)
        for key in steps[0]:
            kept = request["drawn"] if key.endswith(("image", "depth")) else range(len(actions) + 1)
            found[f"{seed}/{key}"] = [steps[9 + one][key] for one in kept if one <= len(actions)]
    return found


np.savez(sys.argv[2], **played(json.loads(Path(sys.argv[1]).read_text())))
os._exit(0)  # OpenGL's libraries fail noisily as Python shuts down
