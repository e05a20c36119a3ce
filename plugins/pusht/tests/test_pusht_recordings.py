"""Each installed engine against recordings of the original."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pusht_helpers import KEYPOINTS, PYMUNK_6, STATE, recording

import envcore
from envcore_pusht import original, sample_keypoints
from envcore_pusht.simulation import marks

CLOSE = {"rtol": 0, "atol": 1e-6}


def test_resets(recorded, engine):
    envs = [envcore.make(STATE, engine=engine, legacy=legacy) for legacy in (False, True)]
    starts = zip(recorded["reset_seed"], recorded["reset_legacy"], strict=True)
    found = [envs[int(legacy)].reset(seed=int(seed))[0] for seed, legacy in starts]
    assert_allclose(found, recorded["reset_obs"], **CLOSE)


def test_episodes(recorded, engine):
    for index, seed in enumerate(recorded["episode_seed"]):
        episode = {
            k.removeprefix("episode_"): v[index]
            for k, v in recorded.items()
            if k.startswith("episode_")
        }
        varied = {k: episode[k] for k in ("block_cog", "damping") if not np.isnan(episode[k]).any()}
        env = envcore.make(STATE, engine=engine, legacy=episode["legacy"], **varied)
        # pymunk 7 solves contacts in another order, which shows only at a wall.
        whole = engine == "compiled" or PYMUNK_6 or not episode["wall"].any()
        steps = 300 if whole else max(episode["wall"].argmax() - 2, 0)
        assert_allclose(env.reset(seed=int(seed))[0], episode["obs"][0], **CLOSE)
        results = [env.step(action) for action in episode["action"][:steps]]
        if not results:
            continue
        obs, rewards, terminated, truncated, infos = zip(*results, strict=True)
        assert_allclose(obs, episode["obs"][1 : steps + 1], **CLOSE)
        assert_allclose(rewards, episode["reward"][:steps], **CLOSE)
        for key in ("coverage", "n_contacts", "vel_agent", "block_pose"):
            assert_allclose([info[key] for info in infos], episode[key][:steps], **CLOSE)
        assert not any(terminated)
        assert np.flatnonzero(truncated).tolist() == [299][: steps // 300]


@pytest.mark.parametrize("size", [96, 224, 512])
@pytest.mark.parametrize("options", [{}, {"pygame_version": 2.1}, {"pygame_version": "2.6"}])
def test_pictures_are_identical(recorded, engine, size, options):
    env = envcore.make(STATE, engine=engine, obs_type="pixels", obs_size=size, **options)
    recorded = recorded if "2.6" in options.values() else recording("pusht_pygame21")
    for state, frame in zip(recorded["frame_state"], recorded[f"frame_rgb{size}"], strict=True):
        assert_array_equal(env.reset(options={"reset_to_state": state})[0], frame)


def test_action_mark(recorded):
    for frame, action, marked in zip(
        *(recorded[f"frame_{k}"] for k in ("rgb96", "action", "marked96")), strict=True
    ):
        frame = frame.copy()
        marks.mark_action(frame, action)
        assert_array_equal(frame, marked)


@pytest.mark.parametrize("kind", ["kp", "kpagent"])
def test_keypoint_episodes(recorded, engine, kind):
    columns = (recorded[f"{kind}_{key}"] for key in ("seed", "rate", "action", "obs", "last96"))
    for seed, rate, actions, expected, picture in zip(*columns, strict=True):
        env = envcore.make(
            KEYPOINTS,
            engine=engine,
            keypoint_visible_rate=rate,
            agent_keypoints=kind == "kpagent",
            draw_keypoints=True,
            render_size=96,
            pygame_version="2.6",
            render_mode="rgb_array",
        )
        obs = np.array([env.reset(seed=int(seed))[0], *(env.step(action)[0] for action in actions)])
        half = obs.shape[1] // 2
        assert_allclose(obs[:, :half], expected[:, :half], **CLOSE)
        assert_array_equal(obs[:, half:], expected[:, half:])
        frame = env.render()
        frame[:2, :2] = picture[:2, :2]  # where the original draws hidden points
        assert_array_equal(frame, picture)


def test_starts_relative_to_the_goal(recorded, engine):
    env = envcore.make(STATE, engine=engine)
    found = [env.reset(options={"local_state": local})[0] for local in recorded["local_local"]]
    placed = recorded["local_world"].copy()
    placed[:, 4] %= math.tau
    assert_allclose(found, placed, **CLOSE)
    # The original places a local start into a running world, where an overlap in the random start
    # before it can still nudge the block. Its one such recording follows seed 12773.
    for index in np.flatnonzero(np.abs(recorded["local_obs"] - placed).max(axis=1) > 1e-6):
        old = original.PushTEnv()
        old.seed(12773), old.reset()
        assert_allclose(
            old._set_state_local(recorded["local_local"][index]), recorded["local_world"][index]
        )
        assert_allclose(old._get_obs(), recorded["local_obs"][index], **CLOSE)


def test_sampling_gives_the_default_keypoints(recorded):
    for body, points in sample_keypoints().items():
        assert_allclose(points, recorded[f"keypoints_{body}"], **CLOSE)
    assert sample_keypoints(20, 1, seed=3)["block"].shape == (20, 2)
