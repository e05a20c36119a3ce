import numpy as np
from processes import command

import envcore
from envcore_pusht.data.collecting import episode_rows
from envcore_pusht.data.writing import Recorder

STATE = "pusht/PushT-v0"
KEYPOINTS = "pusht/PushTKeypoints-v0"
COMMAND = command("envcore-pusht")


def chase(state, rng):
    """Targets near the block, so that there are contacts, and soon walls."""
    return state[..., 2:4] + rng.normal(0, 40, state[..., 2:4].shape)


def chase_actions(seed, steps, **options):
    env, rng = envcore.make(STATE, **options), np.random.default_rng(seed)
    obs, actions = env.reset(seed=seed)[0], []
    for _ in range(steps):
        actions.append(chase(obs, rng).astype(np.float32))
        obs = env.step(actions[-1])[0]
    return actions


def scripted_store(path, lengths):
    with Recorder(path, "script") as recorder:
        for length in lengths:
            seed = recorder.next_seed
            recorder.append(episode_rows(seed, chase_actions(seed, length, legacy=True)))
    return path
