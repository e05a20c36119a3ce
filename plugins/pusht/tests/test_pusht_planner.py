import numpy as np
import pytest
from pusht_helpers import STATE

import envcore
from envcore_pusht import load_demos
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


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["small_T", "L", "Z", "I", "square", "plus"])
def test_it_solves_every_shape(shape):
    options = {"block_shape": shape, "terminate_on_success": True}
    episodes = envcore.evaluate(STATE, PLANNER, episodes=10, options=options).episodes
    assert sum(row["success"] for row in episodes) >= 9


@pytest.mark.slow
def test_it_reaches_the_demonstrations_later_states(public_store):
    states = np.array([episode.state[[10, 35]] for episode in list(load_demos(public_store))[:50]])
    envs = envcore.make_vec("pusht/PushTGoal-v0", 50, autoreset_mode="Disabled")
    planner, reached = Planner(envs), np.zeros(50, bool)
    planner.reset(np.arange(50), range(50))
    obs, _ = envs.reset(options={"state": states[:, 0], "goal_state": states[:, 1]})
    for _ in range(100):
        obs, _, terminated, _, _ = envs.step(planner(obs))
        planner.retire(np.flatnonzero(terminated & ~reached))
        reached |= terminated
    assert reached.sum() >= 45
