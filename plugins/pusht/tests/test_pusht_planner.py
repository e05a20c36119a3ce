import numpy as np
import pytest
from pusht_helpers import STATE

import envcore
from envcore_pusht.planning import solve

PLANNER = "envcore_pusht:planner"


@pytest.mark.slow
def test_planner_on_the_published_protocol():
    result = envcore.evaluate(STATE, PLANNER, episodes=50, seed=100000, options={"legacy": True})
    assert result.summary["metrics"]["max_reward"]["mean"] >= 0.99
    assert sum(row["success"] for row in result.episodes) >= 48


@pytest.mark.slow
def test_its_actions_succeed_on_pymunk():
    env, successes = envcore.make(STATE, engine="pymunk", legacy=True), 0
    for seed in range(100000, 100050):
        env.reset(seed=seed)
        successes += np.any([env.step(action)[4]["is_success"] for action in solve(seed)[0]])
    assert successes >= 45


def test_plans_do_not_depend_on_the_batch():
    options = {"max_episode_steps": 6}
    alone, together = (
        envcore.evaluate(STATE, PLANNER, episodes=3, num_envs=n, options=options) for n in (1, 2)
    )
    assert alone.episodes == together.episodes
    assert max(row["max_reward"] for row in alone.episodes) > 0
