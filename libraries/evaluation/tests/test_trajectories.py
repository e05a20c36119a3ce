"""Delayed actions, and the trajectories that show them."""

import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import processes
import pytest
from gymnasium.spaces import Box, Dict
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import envcore
from envcore.evaluation.running.delay import Delay

PENDULUM = "Pendulum-v1"


class Camera(gymnasium.Env):
    observation_space = Dict(pixels=Box(0, 255, (16, 16, 3), np.uint8), time=Box(0, 99, (), int))
    action_space = Box(-1, 1, (1,))

    def reset(self, seed=None, options=None):
        self.shown = {"pixels": np.zeros((16, 16, 3), np.uint8), "time": np.array(0)}
        self.end = 3 + (seed or 0)
        return self.shown, {}

    def step(self, action):
        for values in self.shown.values():
            values += 1
        info = {"odd": 7.0} if self.shown["time"] % 2 else {}
        return self.shown, 1.0, self.shown["time"] == self.end, False, info


gymnasium.register("Camera-v0", Camera, max_episode_steps=50)


def damping(envs):
    return lambda obs: -obs[:, 2:]


@given(st.integers(0, 4), st.lists(st.booleans(), max_size=12))
def test_each_episode_holds_its_first_action_and_then_lags(steps, restarts):
    delay, first = Delay(steps, 2), 0
    for now, is_new in enumerate(restarts):
        if is_new:
            delay.restart(np.array([1]))
            first = now
        applied = delay.applied({"a": np.array([now, now])})["a"]
        assert applied.tolist() == [max(now - steps, 0), max(now - steps, first)]


@pytest.mark.parametrize("delay", [0, 2])
def test_replaying_its_actions_gives_its_rewards(delay, tmp_path):
    given = {"episodes": 3, "num_envs": 2, "max_steps": 9, "action_delay": delay}
    for row in envcore.evaluate(
        PENDULUM, damping, out=tmp_path, trajectories=True, **given
    ).episodes:
        stored, env = envcore.load_trajectory(tmp_path, row["seed"]), gymnasium.make(PENDULUM)
        first = env.reset(seed=row["seed"])[0]
        seen, rewards, *_ = zip(*map(env.step, stored["actions"]), strict=True)
        assert_array_equal(stored["observations"], [first, *seen])
        assert_array_equal(stored["rewards"], rewards)
        assert sum(rewards) == row["return"]
        sources = np.maximum(np.arange(9) - delay, 0)
        assert_array_equal(stored["actions"], -stored["observations"][sources, 2:])


@pytest.mark.parametrize("pictures", [False, True])
def test_pictures_are_kept_only_if_asked_for(pictures, tmp_path):
    given = {"trajectories": True, "trajectory_pictures": pictures, "record": ["odd"]}
    envcore.evaluate("Camera-v0", episodes=3, num_envs=2, out=tmp_path, **given)
    stored = envcore.load_trajectory(tmp_path, 1)
    assert_array_equal(stored["odd"], [7, np.nan, 7, np.nan])
    assert_array_equal(stored["observations"].pop("time"), range(5))
    shades = [one[:, 0, 0, 0].tolist() for one in stored["observations"].values()]
    assert shades == [[0, 1, 2, 3, 4]] * pictures


@pytest.mark.posix
def test_a_killed_run_leaves_no_row_without_its_trajectory(tmp_path):
    words = ["run", "CartPole-v1", "--episodes=100000", "--trajectories", f"--out={tmp_path}"]
    log = tmp_path / "episodes.jsonl"
    with processes.started(sys.executable, "-m", "envcore", *words):
        processes.wait_until(lambda: log.exists() and log.stat().st_size > 3000)
    for row in map(json.loads, log.read_text().split("\n")[:-1]):
        assert len(envcore.load_trajectory(tmp_path, row["seed"])["actions"]) == row["length"]


def jittery(envs):
    return lambda obs: np.random.default_rng().normal(size=(len(obs), 1))


@pytest.mark.parametrize("policy", [damping, jittery])
@pytest.mark.parametrize("spoilt", [[1], [0, 1, 2]])
@pytest.mark.parametrize("kept_bytes", [None, 0, 300])
def test_a_lost_or_cut_trajectory_is_made_again(policy, spoilt, kept_bytes, tmp_path):
    given = {"episodes": 3, "max_steps": 9, "trajectories": True, "out": tmp_path}
    first = envcore.evaluate(PENDULUM, policy, **given).episodes
    for file in (tmp_path / f"trajectories/seed-{seed}.npz" for seed in spoilt):
        file.unlink() if kept_bytes is None else file.write_bytes(file.read_bytes()[:kept_bytes])
    with pytest.raises(envcore.DataError, match="command again"):
        envcore.load_trajectory(tmp_path, 1)
    again = envcore.evaluate(PENDULUM, policy, **given)
    assert again.reused == 3 - len(spoilt)
    for before, row in zip(first, again.episodes, strict=True):
        assert sum(envcore.load_trajectory(tmp_path, row["seed"])["rewards"]) == row["return"]
        assert row == before or (policy is jittery and row["seed"] in spoilt)
    assert envcore.evaluate(PENDULUM, policy, **given).episodes == again.episodes


def test_what_cannot_be_done_says_what_can(tmp_path):
    with pytest.raises(envcore.PolicyError, match="--action-delay"):
        envcore.evaluate(PENDULUM, damping, latency_steps=1)
    with pytest.raises(envcore.OptionError, match="needs out"):
        envcore.evaluate(PENDULUM, trajectories=True)
    envcore.evaluate(PENDULUM, episodes=1, out=tmp_path)
    with pytest.raises(envcore.DataError, match="no trajectory for seed 0"):
        envcore.load_trajectory(tmp_path, 0)
    with pytest.raises(envcore.DataError, match="its trajectories is False"):
        envcore.evaluate(PENDULUM, episodes=2, out=tmp_path, trajectories=True)


def test_a_trajectory_of_format_1_opens():
    stored = envcore.load_trajectory(Path(__file__).parent / "data/trajectory_v1", 0)
    env = gymnasium.make(PENDULUM)
    env.reset(seed=0)
    assert_allclose(stored["rewards"], [env.step(action)[1] for action in stored["actions"]])
