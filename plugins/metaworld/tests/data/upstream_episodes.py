"""Plays Meta-World itself, in its own Python: upstream_episodes.py FILE MODE TASK...

Each task gets a noisy expert for one episode, set up as LeRobot does or as the benchmark does.
"""

import os
import sys
import warnings

import metaworld
import numpy as np
from metaworld.policies import ENV_POLICY_MAP

SEED = 1053
file, mode, *names = sys.argv[1:]
warnings.simplefilter("ignore")
found, benchmark = {}, getattr(metaworld, mode)(42) if mode in ("MT10", "MT50") else None
for name in names:
    if mode == "MT1":
        benchmark = metaworld.MT1(name, 42)
    drawing = {"render_mode": "rgb_array", "camera_name": "corner2"} if mode == "pixels" else {}
    if benchmark:
        env = benchmark.train_classes[name]()
        env.set_task([one for one in benchmark.train_tasks if one.env_name == name][SEED % 50])
    else:
        single = metaworld.MT1(name, seed=42)
        env = single.train_classes[name](**drawing)
        env.set_task(single.train_tasks[0])
        env.model.cam_pos[2] = [0.75, 0.075, 0.7]
        env.reset()
        env._freeze_rand_vec, env.seeded_rand_vec = False, True
        env.seed(SEED)
    states, actions, rewards, infos, frames = [env.reset()[0].copy()], [], [], [], []
    expert, noise = ENV_POLICY_MAP[name](), np.random.default_rng(0)
    for _ in range(2 if drawing else 150):
        frames += [np.flip(env.render(), (0, 1))] if drawing else []
        action = expert.get_action(states[-1].copy()) + noise.normal(0, 0.2, 4)
        actions.append(action.astype(np.float32))
        state, reward, _, _, info = env.step(actions[-1])
        states.append(state.copy()), rewards.append(reward)
        infos.append([float(info[key]) for key in sorted(info)])
    parts = {"states": states, "actions": actions, "rewards": rewards, "infos": infos}
    found |= {f"{name} {part}": rows for part, rows in {**parts, "frames": frames}.items()}
np.savez(file, **found)
os._exit(0)
