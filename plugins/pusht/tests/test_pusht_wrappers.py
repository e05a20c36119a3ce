"""The normaliser, `pusht/minmax` and `pusht/frames`."""

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pusht_helpers import KEYPOINTS, STATE

import envcore
from envcore_pusht import Normalizer

HALVES = Normalizer(np.zeros(20), np.full(20, 512), np.zeros(2), np.full(2, 512))


@pytest.mark.parametrize("pad_to", [300, 100, 10, None])
def test_range_equals_a_direct_computation(public_store, pad_to):
    import zarr  # which a slim install lacks

    store = zarr.open_group(public_store, mode="r")
    obs = np.hstack([store["data/keypoint"][:].reshape(-1, 18), store["data/state"][:, :2]])
    episodes = np.split(np.hstack([obs, store["data/action"][:]]), store["meta/episode_ends"][:-1])
    rows = np.vstack([np.pad(e, ((0, max((pad_to or 0) - len(e), 0)), (0, 0))) for e in episodes])
    found = Normalizer.from_demos(public_store, pad_to)
    assert_array_equal([*found.min, *found.action_min], rows.min(axis=0))
    assert_array_equal([*found.max, *found.action_max], rows.max(axis=0))


def test_constant_columns_and_the_inverse():
    normalizer = Normalizer([0, 5], [10, 5], [0, 0], [2, 4])
    values = np.array([[0, 5], [10, 5], [20, 6]], np.float32)
    scaled = normalizer.normalize(values)
    assert scaled.dtype == np.float32 and scaled.tolist() == [[-1, 0], [1, 0], [3, 1]]
    assert_array_equal(normalizer.unnormalize(scaled), values)
    assert normalizer.unnormalize_action(normalizer.normalize_action([1, 3])).tolist() == [1, 3]
    with pytest.raises(envcore.OptionError, match="Expected 2"):
        normalizer.normalize(np.zeros(3))


def test_minmax_scales_coordinates_and_actions_but_not_the_mask():
    wrapper = ("pusht/minmax", {"normalizer": HALVES, "unnormalize_actions": True})
    env, plain = envcore.make(KEYPOINTS, wrappers=[wrapper]), envcore.make(KEYPOINTS)
    env.reset(seed=0), plain.reset(seed=0)
    obs, raw = env.step([0.5, -0.5])[0], plain.step([384, 128])[0]
    assert_allclose(obs, [*(raw[:20] / 256 - 1), *raw[20:]])
    rebuilt = gymnasium.make(gymnasium.envs.registration.EnvSpec.from_json(env.spec.to_json()))
    assert_array_equal(rebuilt.reset(seed=4)[0], env.reset(seed=4)[0])
    envs = envcore.make_vec(
        KEYPOINTS, 1, wrappers=[wrapper], max_episode_steps=1, autoreset_mode="SameStep"
    )
    envs.reset(seed=0)
    assert_array_equal(envs.step([[0.5, -0.5]])[4]["final_obs"][0], obs)
    with pytest.raises(envcore.OptionError, match="PushTKeypoints"):
        envcore.make(STATE, wrappers=[wrapper])


def test_frames():
    wrappers = [("pusht/frames", {"env_id": 7})]
    env = envcore.make(STATE, wrappers=wrappers, render_mode="rgb_array", max_episode_steps=302)
    envs = envcore.make_vec(STATE, 2, wrappers=wrappers)
    env.reset(seed=0), envs.reset(seed=0)
    obs, _, _, _, info = env.step([250, 250])
    assert env.id == envs.id == 7 and obs in env.observation_space
    assert_allclose(obs[0].transpose(1, 2, 0), env.render() / 255, atol=1e-7)
    assert_array_equal(info["image"], env.render())
    assert info["all_completions_ids"] == [] and info["final_coverage"] == info["coverage"]
    assert_array_equal(envs.step([[250, 250]] * 2)[0][0], obs)
    assert [env.step(None)[3] for _ in range(301)][-2:] == [False, True]
