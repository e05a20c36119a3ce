"""Policies that read the info, options of `reset`, and envs that ignore their seeds."""

import os
import time

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st

import envcore
from envcore.cli.main import main
from envcore.evaluation.running.episode_info import EpisodeInfo

ID = "toy/Walk-v0"


class Walk(gymnasium.Env):
    """Only the info of its reset has the goal. An episode's length depends on its seed."""

    def __init__(self, draws="own", clock=False):
        self.observation_space, self.action_space = Box(-99, 99, (1,), float), Box(-99, 99, (1,))
        self.draws, self.clock = draws, clock

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.length = 0, self.np_random.integers(2, 7)
        self.goal, start = self.np_random.uniform() + (options or {}).pop("shift", 0), 0.0
        if self.draws == "global":
            start = np.random.uniform() + self.action_space.sample()[0]
        self.goal += {
            "global goal": np.random.uniform,
            "system": lambda: os.urandom(1)[0] / 1e3,
        }.get(self.draws, int)()
        info = {"goal": np.array([self.goal]), "nested": {"first": 1, "steps": 0}}
        return np.array([start], float), info | ({"odd": True} if self.length % 2 else {})

    def step(self, action):
        self.steps += 1
        hit = bool(abs(action[0] - self.goal) < 1e-4)
        info = {"nested": {"steps": self.steps}, "is_success": hit}
        info |= {"time": time.perf_counter_ns()} if self.clock else {}
        return np.zeros(1), float(action[0]) * hit, self.steps == self.length, False, info


@pytest.fixture(autouse=True)
def walk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gymnasium.register(ID, Walk, max_episode_steps=9)
    yield
    del gymnasium.registry[ID]


def to_goal(envs):
    return lambda obs, info: info["goal"]


def returns(**given):
    rows = envcore.evaluate(ID, to_goal, **{"episodes": 7, **given}).episodes
    assert all(row["success"] for row in rows)
    return [row["return"] / row["length"] for row in rows]


def goals(shift=0):
    starts = (Walk().reset(seed=seed, options={"shift": shift})[1] for seed in range(7))
    return pytest.approx([info["goal"][0] for info in starts], rel=1e-6)


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("num_envs", [1, 3])
def test_each_episode_gets_the_reset_options_and_its_own_goal_at_every_step(num_envs, mode):
    given = {"num_envs": num_envs, "options": {"vectorization_mode": mode}}
    assert returns(reset_options={"shift": 5}, **given) == goals(5)


def test_a_torch_module_reads_it_in_forward():
    import torch

    class Network(torch.nn.Module):
        def forward(self, obs, info):
            return torch.as_tensor(info["goal"])

    rows = envcore.evaluate(ID, lambda envs: Network(), episodes=3).episodes
    assert all(row["success"] for row in rows)


def test_the_info_lags_with_the_observations():
    seen = []

    def make(envs, action_steps):
        def act(obs, info):
            seen.append((int(info["nested"]["steps"][0]), int(info["nested"]["first"][0])))
            return np.zeros((1, action_steps, 1))

        return act

    (row,) = envcore.evaluate(ID, make, episodes=1, latency_steps=2).episodes
    assert row["length"] == 6 and seen == [(steps, 1) for steps in (0, 0, 0, 1, 2, 3)]


@given(st.lists(st.tuples(st.booleans(), st.tuples(*[st.sampled_from("abc")] * 3)), max_size=8))
def test_the_info_is_each_envs_own_since_its_reset(events):
    kept, expected = EpisodeInfo(3, 0, None), [{}, {}, {}]
    for number, (is_reset, keys) in enumerate(events):
        info = {key: np.full(3, number) for key in keys}
        info |= {f"_{key}": np.array(keys) == key for key in keys}
        mask = np.array(keys) != "c" if is_reset else np.ones(3, bool)
        kept.restart(info, mask) if is_reset else kept.push(info)
        for env in np.flatnonzero(mask):
            expected[env] = ({} if is_reset else expected[env]) | {keys[env]: number}
    view = kept.view()
    own = [{k: view[k][env] for k in "abc" if k in view and view[f"_{k}"][env]} for env in range(3)]
    assert own == expected


def test_an_env_that_draws_from_globals_and_its_action_space_is_seeded_for_it():
    def make(envs):
        return lambda obs: starts.extend(obs[obs != 0]) or np.zeros((envs.num_envs, 1))

    expected = []
    for seed in range(5):
        np.random.seed(seed), (env := Walk("global")).action_space.seed(seed)
        expected.append(env.reset(seed=seed)[0][0])
    for num_envs in (1, 5):
        starts = []
        envcore.evaluate(ID, make, episodes=5, num_envs=num_envs, options={"draws": "global"})
        assert starts[:5] == expected


def test_a_goal_that_only_the_info_shows_must_follow_from_the_seed_too():
    options = {"draws": "global goal"}
    assert returns(options=options, num_envs=1) == returns(options=options, num_envs=4)
    with pytest.raises(envcore.OptionError, match=r"a different goal there .* --unseeded"):
        returns(options={"draws": "system"})
    assert len(returns(options={"draws": "system"}, unseeded=True)) == 7
    assert len(envcore.evaluate(ID, episodes=2, options={"draws": "system"}).episodes) == 2


def test_entries_that_a_policy_says_it_does_not_read_may_vary():
    def make(envs):
        act = to_goal(envs)
        act.info_keys = ["goal"]
        return act

    assert envcore.evaluate(ID, make, episodes=1, options={"clock": True}).episodes[0]["success"]


def test_reset_options_are_a_setting_and_can_be_swept(capsys):
    words = ["run", ID, f"--policy={__name__}:to_goal", "--episodes=7"]
    assert main([*words, "--reset-option=shift=1", "--out=one"]) == 0
    assert main([*words, "--reset-option=shift=2", "--out=one"]) == 1
    assert "its reset_options is {'shift': 1}" in capsys.readouterr().err
    assert main([*words, "--sweep=reset.shift=1,9", "--out=both"]) == 0
    swept = envcore.compare(["both"], "max_reward")
    assert swept["comparisons"][0]["difference"] == pytest.approx(8) and not swept["warnings"]
    (warning,) = envcore.compare(["one", "both/shift=9"])["warnings"]
    assert "reset option shift is 9, not 1" in warning
    with pytest.raises(envcore.OptionError, match="without reset_mask"):
        envcore.evaluate(ID, reset_options={"reset_mask": [True]})


def test_a_plugins_own_batch_gets_reset_options():
    given = {"reset_options": {"reset_to_state": [50, 60, 250, 250, 0]}, "max_steps": 2}
    envcore.evaluate("pusht/PushT-v0", episodes=3, num_envs=2, trajectories=True, out="a", **given)
    for seed in range(3):
        assert envcore.load_trajectory("a", seed)["observations"][0, :2].tolist() == [50, 60]


def test_a_factory_is_told_its_task_unless_the_user_does_that():
    told = []

    def make(envs, task):
        told.append(task)
        return to_goal(envs)

    envcore.evaluate(ID, make, episodes=1)
    envcore.evaluate(ID, make, episodes=1, policy_options={"task": "mine"})
    assert told == [ID, "mine"]
