"""`pusht/GymPushT-v0` against the installed gym-pusht."""

import gym_pusht  # noqa: F401
import gymnasium
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import envcore
from envcore.toolkit.trees import map_leaves
from envcore_pusht import Normalizer

OBS_TYPES = ["state", "environment_state_agent_pos", "pixels", "pixels_agent_pos"]


def pair(**options):
    ids = ("pusht/GymPushT-v0", "gym_pusht/PushT-v0")
    return [gymnasium.make(env_id, disable_env_checker=True, **options) for env_id in ids]


def assert_same(ours, theirs):
    (*mine, info), (*expected, expected_info) = ours, theirs
    assert info.keys() == expected_info.keys()
    del expected_info["n_contacts"]
    map_leaves(
        lambda a, b: assert_allclose(a, b, rtol=0, atol=1e-6),
        (*expected, expected_info),
        (*mine, info),
    )


@pytest.mark.slow
@pytest.mark.parametrize("obs_type", OBS_TYPES)
def test_same_episodes(obs_type):
    ours, theirs = pair(obs_type=obs_type)
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    assert ours.spec.max_episode_steps == theirs.spec.max_episode_steps
    rng = np.random.default_rng(0)
    for seed in range(100):
        result = ours.reset(seed=seed)
        assert_same(result, theirs.reset(seed=seed))
        for _ in range(12):
            action = (result[-1]["block_pose"][:2] + rng.normal(0, 40, 2)).astype(np.float32)
            result = ours.step(action)
            assert_same(result, theirs.step(action))
        assert_same(ours.reset(), theirs.reset())


def test_success_terminates_and_pictures_may_be_oblong():
    sides = {"observation_width": 64, "observation_height": 48, "visualization_width": 200}
    ours, theirs = pair(obs_type="pixels", **sides)
    turn = np.pi / 4
    options = {
        "reset_to_state": np.array([50, 50, 256 - 45 * np.sin(turn), 211 + 45 * np.cos(turn), turn])
    }
    assert_same(ours.reset(options=options), theirs.reset(options=options))
    assert np.array_equal(ours.render(), theirs.render())
    action = np.array([60, 60], np.float32)
    result = ours.step(action)
    assert_same(result, theirs.step(action))
    assert result[2] is True


def test_normalizer_keeps_tensors_and_their_gradients():
    normalizer = Normalizer([0, 0], [4, 8], [0, 0], [1, 1])
    tensor = torch.tensor([4.0, 2.0], requires_grad=True)
    scaled = normalizer.normalize(tensor)
    scaled.sum().backward()
    assert (scaled.tolist(), tensor.grad.tolist()) == ([1, -0.5], [0.5, 0.25])
    assert envcore.make("pusht/GymPushT-v0").render_mode == "rgb_array"
