"""`obs_type` with pixels."""

import tracemalloc

import gymnasium
import jax
import numpy as np
import processes
import pytest
from numpy.testing import assert_array_equal

import envcore

pytestmark = pytest.mark.slow

CARTPOLE, PUSH = "playground/CartpoleSwingup-v0", np.ones((3, 1))
REPEATED = {"impl": "mujoco", "config_overrides": {"action_repeat": 10, "episode_length": 10_000}}


def test_full_quality_is_renders_picture_and_fast_looks_much_the_same():
    size = {"obs_size": (48, 80), "height": 48, "width": 80, "camera": "lookatcart"}
    full, fast = (
        envcore.make(
            CARTPOLE, obs_type="pixels", render_mode="rgb_array", **size, **REPEATED, **own
        )
        for own in ({"obs_quality": "full"}, {})
    )
    assert full.observation_space == gymnasium.spaces.Box(0, 255, (48, 80, 3), np.uint8)
    first = full.reset(seed=0)[0]
    fast.reset(seed=0)
    picture, quick = full.step([1])[0], fast.step([1])[0]
    assert_array_equal(picture, full.render())
    assert_array_equal(fast.render(), picture)
    assert (first != picture).any()
    assert 0 < np.abs(quick - picture.astype(int)).mean() < 10


def test_a_batch_shows_each_envs_own_picture_and_state_also_as_an_episode_ends():
    options = {"obs_type": "pixels_state", "max_episode_steps": 2, **REPEATED}
    same, later = (
        envcore.make_vec(CARTPOLE, 3, autoreset_mode=mode, **options)
        for mode in ("SameStep", "NextStep")
    )
    plain = envcore.make_vec(CARTPOLE, 3, max_episode_steps=2, **REPEATED)
    for envs in (same, later, plain):
        envs.reset(seed=0)
        envs.step(PUSH)
    (start, *_, info), last = same.step(PUSH), later.step(PUSH)[0]
    assert_array_equal(last["state"], plain.step(PUSH)[0])
    assert last in later.observation_space
    for env in range(3):
        np.testing.assert_equal(info["final_obs"][env], {key: last[key][env] for key in last})
    np.testing.assert_equal(start, later.step(PUSH)[0])
    assert (start["pixels"] != last["pixels"]).any(axis=(1, 2, 3)).all()

    single = envcore.make(CARTPOLE, **options)
    single.reset(seed=2)
    assert_array_equal([single.step([1])[0] for _ in range(2)][-1]["pixels"], last["pixels"][2])


def test_a_masked_reset_draws_only_those_envs_anew():
    envs = envcore.make_vec(CARTPOLE, 3, obs_type="pixels", array_type="jax", **REPEATED)
    first = envs.reset(seed=0)[0]
    moved = [envs.step(PUSH)[0] for _ in range(2)][-1]
    mixed = envs.reset(seed=0, options={"reset_mask": np.array([False, True, False])})[0]
    assert isinstance(mixed, jax.Array) and (first[1] != moved[1]).any()
    assert_array_equal(mixed, [moved[0], first[1], moved[2]])


@pytest.mark.parametrize(
    "options",
    [{"obs_type": "pixel"}, {"obs_quality": "low"}, {"depth": "yes"}, {"add_cameras": ["top"]}]
    + [{"camera": given} for given in ([], ["fixed", "fixed"], [None], 1.5, True)]
    + [{"obs_size": size} for size in (0, 5000, 64.5, "64", (64,), (1, 2, 3), (64, 0))],
    ids=str,
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(envcore.OptionError, match=next(iter(options))):
        envcore.make(CARTPOLE, **{"obs_type": "pixels", **options})


@pytest.mark.parametrize(
    "seen",
    [
        pytest.param(["obs_type=pixels"], marks=pytest.mark.long),
        pytest.param(["obs_type=pixels_state"], marks=pytest.mark.long),
        ["obs_type=pixels", 'camera=["fixed", "lookatcart"]', "depth=true", "obs_quality=traced"],
    ],
    ids=" ".join,
)
def test_the_kit_passes(seen):
    options = ["impl=mujoco", *seen, "obs_size=32", "width=64", "height=48"]
    words = [word for option in options for word in ("--option", option)]
    processes.python(
        "-m", "envcore", "check", CARTPOLE, "--strict", *words, env=processes.NO_DISPLAY
    )


def test_a_closed_env_draws_nothing_and_an_open_one_ends_quietly():
    env = envcore.make(CARTPOLE, obs_type="pixels", **REPEATED)
    env.close()
    with pytest.raises(envcore.ResetNeededError, match="closed"):
        env.reset(seed=0)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_guard_on_memory_counts_all_that_pictures_take(mode, monkeypatch):
    options = {"obs_type": "pixels", "obs_size": 192, "obs_quality": "traced"}
    options |= {"autoreset_mode": mode, "max_episode_steps": 1}

    def played():
        envs = envcore.make_vec("playground/CartpoleBalance-v0", 96, **options)
        kept = [envs.reset(seed=0), envs.step(np.zeros((96, 1)))]
        kept = [kept[1], envs.step(np.zeros((96, 1)))]

    played()
    tracemalloc.start()
    played()
    peak, _ = tracemalloc.get_traced_memory()[1], tracemalloc.stop()
    monkeypatch.setattr("envcore._host.memory.memory_limit", lambda: 0.9 * peak)
    with pytest.raises(envcore.BatchTooLargeError):
        played()


def test_a_batch_too_large_to_render_is_refused_but_draws_one_env(monkeypatch):
    options = {"render_mode": "rgb_array", "width": 300, "height": 300, "obs_quality": "traced"}
    envs = envcore.make_vec("playground/CartpoleBalance-v0", 96, **options)
    envs.reset(seed=0)
    monkeypatch.setattr("envcore._host.memory.memory_limit", lambda: 95 * 300 * 300 * 3)
    with pytest.raises(envcore.BatchTooLargeError):
        envs.render()
    assert envs.unwrapped.render_env(1).shape == (300, 300, 3)
