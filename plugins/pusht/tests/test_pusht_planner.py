import numpy as np
import pytest
from pusht_helpers import STATE

import envcore
from envcore_pusht.planning import Planner

PLANNER = "envcore_pusht:planner"


class RecordedPlanner(Planner):
    def __init__(self, envs, actions):
        super().__init__(envs)
        self.actions, self.seeds = actions, {}

    def reset(self, envs, seeds):
        super().reset(envs, seeds)
        self.seeds.update(zip(envs, seeds, strict=True))

    def retire(self, envs):
        super().retire(envs)
        for env in envs:
            del self.seeds[env]

    def __call__(self, obs):
        actions = super().__call__(obs)
        for env, seed in self.seeds.items():
            self.actions.setdefault(seed, []).append(actions[env])
        return actions


@pytest.fixture(scope="module")
def published_protocol():
    """The planner's scores, and its actions by seed."""
    actions, options = {}, {"legacy": True, "terminate_on_success": True}
    result = envcore.evaluate(
        STATE,
        lambda envs: RecordedPlanner(envs, actions),
        episodes=50,
        seed=100000,
        options=options,
    )
    return result, actions


@pytest.mark.slow
def test_planner_on_the_published_protocol(published_protocol):
    result, _ = published_protocol
    assert result.summary["metrics"]["max_reward"]["mean"] >= 0.99
    assert sum(row["success"] for row in result.episodes) >= 48


@pytest.mark.slow
def test_its_actions_succeed_on_pymunk(published_protocol):
    env, successes = envcore.make(STATE, engine="pymunk", legacy=True), 0
    for seed, actions in published_protocol[1].items():
        env.reset(seed=seed)
        successes += np.any([env.step(action)[4]["is_success"] for action in actions])
    assert successes >= 45


def test_plans_do_not_depend_on_the_batch():
    options = {"max_episode_steps": 6}
    alone, together = (
        envcore.evaluate(STATE, PLANNER, episodes=3, num_envs=n, options=options) for n in (1, 2)
    )
    assert alone.episodes == together.episodes
    assert max(row["max_reward"] for row in alone.episodes) > 0
