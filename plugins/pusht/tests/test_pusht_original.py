"""The classes that replace the copied file, against the original's recordings."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pusht_helpers import recording

from envcore_pusht import Normalizer, original
from envcore_pusht.original import diffusion_policy, vq_bet

CLOSE = {"rtol": 0, "atol": 1e-6}
ON_GOAL = (50, 50, 256, 256, np.pi / 4)


@pytest.mark.parametrize("module", [original, vq_bet, diffusion_policy])
def test_recorded_episodes(recorded, module):
    env = module.PushTEnv()
    for index in range(min(len(recorded["episode_seed"]), 6)):
        if np.isnan(
            [*recorded["episode_block_cog"][index], recorded["episode_damping"][index]]
        ).all():
            env.legacy, env._seed = (
                recorded["episode_legacy"][index],
                recorded["episode_seed"][index],
            )
            assert_array_equal(env.reset(), env.reset())
            obs, rewards, _, infos = zip(
                *map(env.step, recorded["episode_action"][index]), strict=True
            )
            assert_allclose(obs, recorded["episode_obs"][index, 1:], **CLOSE)
            assert_allclose(rewards, recorded["episode_reward"][index], **CLOSE)
            assert_allclose(env.coverage_arr, recorded["episode_coverage"][index], **CLOSE)
    assert list(infos[0]) == ["pos_agent", "vel_agent", "block_pose", "goal_pose", "n_contacts"]


def test_only_seed_restarts_the_masks(recorded):
    expected, rate = recorded["kp_obs"][-1], recorded["kp_rate"][-1]
    env = vq_bet.PushTKeypointsEnv(
        keypoint_visible_rate=rate, **vq_bet.PushTKeypointsEnv.genenerate_keypoint_manager_params()
    )
    env.seed(recorded["kp_seed"][-1])
    obs = [env.reset(), *(env.step(action)[0] for action in recorded["kp_action"][-1])]
    assert_allclose(obs, expected, **CLOSE)
    stream = np.random.default_rng(recorded["kp_seed"][-1]).random((32, 9)) < rate
    assert rate < 1 and env.reset()[20:38:2].tolist() == stream[31].tolist()


def test_endings_goals_and_set_state():
    for module, ends in ((original, False), (vq_bet, False), (diffusion_policy, True)):
        env = module.PushTKeypointsEnv(reset_to_state=ON_GOAL)
        env.reset()
        assert env.step([50, 50])[1:3] == (1, ends)
        assert env.render("rgb_array").shape[0] == (224 if module is original else 96)
    env.set_task_goal(np.array([90, 400, 0]))
    _, reward, _, info = env.step([150, 50])
    env._set_state(ON_GOAL)
    assert reward == 0 and env._get_info()["pos_agent"][0] == 50 + 0.01 * info["vel_agent"][0]
    env.reset()
    assert pickle.loads(pickle.dumps(env)).step(None)[1] == 1


def test_the_image_env_sees_the_papers_pixels():
    frames, env = recording("pusht_pygame21"), diffusion_policy.PushTImageEnv()
    env.reset_to_state = frames["frame_state"][1]
    obs = env.reset()
    assert_array_equal(obs["image"], frames["frame_rgb96"][1].transpose(2, 0, 1) / np.float32(255))
    image = env.step([256, 16])[0]["image"]
    assert (
        env.render("rgb_array")[3, 48].tolist() == [255, 0, 0] != (255 * image[:, 3, 48]).tolist()
    )


def test_the_wrappers(small_store):
    scaled = vq_bet.PushWrapper(vq_bet.PushTKeypointsEnv(), 0, small_store)
    scaled.env._seed = 4
    first = scaled.reset()
    assert_allclose(first, Normalizer.from_demos(small_store).normalize(scaled.env.reset()[:20]))
    scaled.env._seed += 1
    assert not np.allclose(scaled.reset(), first)
    visual = vq_bet.PushWrapper(vq_bet.PushTKeypointsEnv(), 0, "unused", visual_input=True).reset()
    assert (visual.dtype, visual.shape) == (np.uint8, (96, 96, 3))
    frames = original.PushWrapper(original.PushTKeypointsEnv(reset_to_state=ON_GOAL), id=7)
    assert frames.reset(goal_idx=0).shape == (1, 3, 224, 224) and frames.id == 7
    results = [frames.step([300, 300])[2:] for _ in range(302)]
    assert [done for done, _ in results] == [False] * 301 + [True]
    assert results[-1][1]["max_coverage"] > 0.99 > results[-1][1]["final_coverage"]
