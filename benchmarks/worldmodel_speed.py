"""PushTGoal with 224 px pictures against stable-worldmodel's `step` and `render()`, on one thread.

Both chase the block. `make clients` runs this, in that program's environment.
"""

import gymnasium
import numpy as np
from measuring import rates, report_ratio

NUM_ENVS, STEPS = 256, 50
RANDOM = np.random.default_rng(0)


def chase(state: np.ndarray) -> np.ndarray:
    toward = state[..., 2:4] - state[..., :2]
    return ((toward + RANDOM.normal(0, 40, toward.shape)) / 100).clip(-1, 1)


def ours() -> int:
    obs, _ = ENVS.reset(seed=0)
    for _ in range(STEPS):
        obs = ENVS.step(chase(obs["state"]))[0]
    return NUM_ENVS * STEPS


def theirs() -> int:
    for seed in range(4):
        obs, _ = PEER.reset(seed=seed)
        for _ in range(STEPS):
            obs = PEER.step(chase(obs["state"]))[0]
            PEER.render()
    return 4 * STEPS


if __name__ == "__main__":
    PEER = gymnasium.make("stable_worldmodel:swm/PushT-v1", render_mode="rgb_array")
    ENVS = gymnasium.make_vec(
        "envcore:pusht/PushTGoal-v0", NUM_ENVS, obs_type="pixels", num_threads=1
    )
    ours()
    found = rates({"ours": ours, "theirs": theirs}, 5)
    report_ratio("PushTGoal, 224 px, 256 envs", found["ours"], found["theirs"], 20)
