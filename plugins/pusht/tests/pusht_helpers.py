import functools
import os
from pathlib import Path

import numpy as np
from processes import command

import envcore
from envcore.toolkit.diagnosis import installed_version
from envcore_pusht.data.recording import Recorder

STATE = "pusht/PushT-v0"
KEYPOINTS = "pusht/PushTKeypoints-v0"
COMMAND = command("envcore-pusht")
ENGINES = ["compiled", "pymunk"] if installed_version("pymunk") else ["compiled"]  # a slim install
PYMUNK_6 = (installed_version("pymunk") or "").startswith("6.")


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


def scripted_store(path, lengths, **options):
    with Recorder(path, "script", options=options) as recorder:
        for length in lengths:
            seed = recorder.next_seed
            recorder.append_actions(chase_actions(seed, length, **recorder.settings))
    return path


@functools.cache
def recording(name):
    """All of it if ENVCORE_REFERENCE names its folder, and else our excerpt."""
    folder = os.environ.get("ENVCORE_REFERENCE")
    excerpt = Path(__file__).parent / f"data/{name}_excerpt.npz"
    return dict(np.load(Path(folder, f"{name}.npz") if folder else excerpt))
