"""PushTGoal under the real `World`, beside stable-worldmodel's own Push-T."""

import gymnasium
import numpy as np
import pytest
import stable_worldmodel as swm
import torch
from numpy.testing import assert_allclose, assert_array_equal

import envcore

OURS, THEIRS, COUNT, STEPS = "envcore:pusht/PushTGoal-v0", "swm/PushT-v1", 4, 25
FROM_THE_DATASET = [
    {"method": "_set_state", "args": {"state": {"value": "state"}}},
    {"method": "_set_goal_state", "args": {"goal_state": {"value": "goal_state"}}},
]


class Pushes(swm.data.Dataset):
    """Scripted episodes that push the block across the open floor."""

    column_names = ("state", "pixels")

    def __init__(self):
        super().__init__(np.full(COUNT, STEPS + 1), np.arange(COUNT) * (STEPS + 1))
        self.actions = np.random.default_rng(0).normal((0, 0.2), 0.05, (STEPS, COUNT, 2))
        envs = envcore.make_vec(OURS, COUNT, obs_type="pixels", autoreset_mode="Disabled")
        starts = [(240 + 10 * i, 100, 256, 160, 0.1 * i) for i in range(COUNT)]
        seen = [envs.reset(seed=0, options={"state": starts})[0]]
        seen += [envs.step(action)[0] for action in self.actions]
        self.state, self.pixels = (
            np.array([obs[key] for obs in seen]) for key in ("state", "pixels")
        )

    def _load_slice(self, episode, start, end):
        pixels = torch.from_numpy(self.pixels[start:end, episode]).permute(0, 3, 1, 2)
        return {"state": self.state[start:end, episode], "pixels": pixels}


class Replay(swm.policy.BasePolicy):
    def __init__(self, actions):
        super().__init__()
        self.actions, self.seen = iter(actions), []

    def get_action(self, infos):
        self.seen.append({key: np.array(infos[key]) for key in ("state", "pixels", "goal")})
        return next(self.actions)


class FromSeedZero(gymnasium.Wrapper):
    """In their env, an overlap in the random start nudges the dataset's. Seed 0 has none."""

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=0, options=options)


def evaluated(env_id, dataset, actions):
    world = swm.World(env_id, COUNT, image_shape=(224, 224), pre_wrappers=[FromSeedZero])
    world.set_policy(policy := Replay(actions))
    result = world.evaluate(
        dataset=dataset,
        episodes_idx=list(range(COUNT)),
        start_steps=[0] * COUNT,
        goal_offset=STEPS,
        eval_budget=STEPS,
        callables=FROM_THE_DATASET,
    )
    return result["success_rate"], policy.seen


def test_a_datasets_episodes_go_as_on_their_own_env():
    dataset = Pushes()
    (score, ours), (their_score, theirs) = (
        evaluated(env_id, dataset, dataset.actions) for env_id in (OURS, THEIRS)
    )
    assert score == their_score == 100 and len(ours) == len(theirs) > 15
    for mine, expected in zip(ours, theirs, strict=True):
        assert_allclose(mine["state"], expected["state"], rtol=0, atol=1e-6)
        assert_array_equal(mine["pixels"], expected["pixels"])
        assert_array_equal(mine["goal"], expected["goal"])
    assert evaluated(OURS, dataset, 0 * dataset.actions)[0] == 0


def test_a_random_policy_is_scored_and_filmed(tmp_path):
    world = swm.World(OURS, num_envs=2, image_shape=(64, 64), max_episode_steps=5)
    world.set_policy(swm.policy.RandomPolicy())
    result = world.evaluate(episodes=4, seed=0, video=tmp_path)
    assert result["seeds"].tolist() == [0, 1, 2, 3] and (tmp_path / "episode_3.mp4").exists()
    assert world.infos["pixels"].shape == world.infos["goal"].shape == (2, 1, 64, 64, 3)
    with pytest.raises(envcore.OptionError, match="vary="):
        world.reset(seed=0, options={"variation": ["block.shape"]})
