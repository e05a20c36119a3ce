"""Looking ahead from several of a user's threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import envcore


@pytest.mark.parametrize("obs_type", ["state", "pixels"])
def test_rollouts_from_two_threads_equal_those_made_alone(engine, obs_type):
    env = envcore.make("pusht/PushT-v0", engine=engine, obs_type=obs_type).unwrapped
    block = env.reset(seed=0)[1]["block_pose"][:2]
    shape = (100, 8, 16, 2) if engine == "compiled" else (8, 5, 2, 2)
    plans = block + np.random.default_rng(0).uniform(-80, 80, shape)
    alone = [env.rollout(plan) for plan in plans]
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_equal(list(pool.map(env.rollout, plans, timeout=300)), alone)
