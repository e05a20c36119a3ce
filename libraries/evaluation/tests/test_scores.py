"""What counts as an episode's score, on an env that is told how to misbehave."""

import random

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import envcore
from envcore.evaluation.reporting.report import report_html
from envcore.evaluation.storing.summary import summarize_run


class Scripted(gymnasium.Env):
    """Pays its action for `length` steps. `info(seed, step)` gives each step's info."""

    def __init__(self, info=lambda seed, step: {}, length=4):
        self.observation_space = spaces.Dict(step=spaces.Discrete(99), word=spaces.Text(9))
        self.action_space, self.info, self.length = spaces.Box(0, 1, (1,), float), info, length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.given_seed, self.steps = seed, 0
        return {"step": 0, "word": f"s{seed}"}, {}

    def step(self, action):
        assert action[0] <= 1, "too hard"
        self.steps += 1
        info = self.info(self.given_seed, self.steps)
        ends, failed = self.steps == self.length, info.get("simulator_failed", False)
        return {"step": self.steps % 99, "word": "on"}, action[0], ends, failed, info


gymnasium.register("Scripted-v0", Scripted, max_episode_steps=50, disable_env_checker=True)


def full(envs):
    return lambda obs: np.ones((envs.num_envs, 1))


def scored(info=lambda seed, step: {}, policy=full, **keywords):
    options = {"info": info, **keywords.pop("options", {})}
    return envcore.evaluate("Scripted-v0", policy, options=options, **{"episodes": 5, **keywords})


@pytest.mark.parametrize("num_envs", [1, 3])
def test_an_episode_that_a_failure_cut_short_runs_again(num_envs):
    failures = [(1, 2), (1, 4), (3, 1)]

    def info(*now):
        return {"simulator_failed": now in failures and not failures.remove(now)}

    assert scored(info, num_envs=num_envs).episodes == scored().episodes and not failures


@pytest.mark.parametrize("num_envs", [1, 3])
def test_but_not_for_ever(tmp_path, num_envs):
    attempts = []

    def info(seed, step):
        if seed == 2:
            attempts.append(seed)
        return {"simulator_failed": seed == 2}

    with pytest.raises(envcore.SimulatorError, match="seed 2"):
        scored(info, num_envs=num_envs, out=tmp_path)
    assert 4 <= len(attempts) <= 8 and '"seed": 2' not in (tmp_path / "episodes.jsonl").read_text()


def test_a_diverged_episode_is_marked_and_counted():
    result = scored(lambda seed, step: {"diverged": (seed, step) == (3, 4)}, num_envs=2)
    assert [row["seed"] for row in result.episodes if row.get("diverged")] == [3]
    assert result.summary["diverged"] == 1


def test_the_original_reward_is_the_reward():
    result = scored(lambda seed, step: {"original_reward": -step})
    assert result.episodes[0] == {
        "seed": 0,
        "return": -10,
        "max_reward": -1,
        "length": 4,
        "terminated": True,
    }
    assert (result.summary["reward"], scored().summary["reward"]) == ("original_reward", "reward")


@pytest.mark.parametrize("key", ["success", "is_success", "original_reward"])
@pytest.mark.parametrize("value", [np.nan, np.inf, "false", None])
def test_a_value_that_is_no_number_names_its_seed(key, value):
    with pytest.raises(envcore.DataError, match=f"seed 2 .*{key}"):
        scored(lambda seed, step: {key: value} if seed == 2 else {}, num_envs=4)


def test_recorded_values():
    result = scored(lambda seed, step: {"cover": seed - abs(step - 2.0)}, record=["cover"])
    assert [(row["final_cover"], row["max_cover"]) for row in result.episodes[:2]] == [
        (-2, 0),
        (-1, 1),
    ]
    assert result.summary["metrics"]["max_cover"]["mean"] == 2
    with pytest.raises(envcore.OptionError, match="Did you mean 'cover'"):
        scored(lambda seed, step: {"cover": 1}, record=["covr"])


def noisy(envs):
    return lambda obs: np.random.rand(envs.num_envs, 1) * random.random()


def test_global_generators_are_seeded_and_given_back():
    random.seed(5), np.random.seed(5)
    expected = random.random(), np.random.rand()
    random.seed(5), np.random.seed(5)
    first = scored(policy=noisy).episodes
    assert (random.random(), np.random.rand()) == expected
    assert scored(policy=noisy).episodes == first
    assert scored(policy=noisy, seed=9).episodes[0]["return"] != first[0]["return"]


def test_no_time_limit_warns_and_max_steps_ends_it(recwarn):
    endless = {"max_episode_steps": -1}
    rows = scored(options={**endless, "length": 0}, max_steps=7, action_steps=3, policy="random")
    assert [row["length"] for row in rows.episodes] == [7] * 5 and not recwarn
    with pytest.warns(UserWarning, match="--max-steps"):
        scored(options=endless)


def test_text_observations_have_a_history():
    seen = []

    def reader(envs):
        return lambda obs: seen.append(obs["word"].tolist()) or np.ones((2, 1))

    scored(policy=reader, obs_steps=3, episodes=2)
    assert seen[1] == [["s0", "s0", "on"], ["s1", "s1", "on"]]


def test_a_reset_without_arguments_never_interrupts_an_episode():
    class Counter:
        def __init__(self, envs):
            self.envs = envs

        def reset(self):
            self.steps = 0

        def __call__(self, obs):
            self.steps += 1
            return np.full(self.envs.num_envs, self.steps // 3 % 2)

    alone, together = (envcore.evaluate("CartPole-v1", Counter, num_envs=n) for n in (1, 4))
    assert alone.episodes == together.episodes
    assert len({row["length"] for row in alone.episodes}) > 2


def test_errors_of_the_env_keep_their_cause_and_name_the_seed():
    with pytest.raises(envcore.RefusedActionError, match=r"On seed 8 .*too hard") as raised:
        scored(policy=lambda envs: lambda obs: np.array([[0.5], [2.0]]), seed=7, episodes=2)
    assert isinstance(raised.value.__cause__, AssertionError)
    with pytest.raises(envcore.OptionError, match=r"seed 7: TypeError.*colour") as raised:
        scored(options={"colour": 3}, seed=7)
    assert isinstance(raised.value.__cause__, TypeError)
    with pytest.raises(ZeroDivisionError, match="seed 7"):
        scored(lambda seed, step: 1 / 0, seed=7, episodes=1)


def test_intervals_are_students_unclipped_and_the_best_episodes_succeeded(tmp_path):
    scores = [(900, 0.9, False), (5, 1.0, True), (800, 0.1, False), (1, 0.0, False)]
    rows = [
        {"seed": 70 + index, "return": total, "max_reward": best, "length": 9, "success": won}
        for index, (total, best, won) in enumerate(scores)
    ]
    settings = {"env_id": "A-v0", "policy": "deep/down/a.py:make", "seed": 70, "unseeded": False}
    summary = summarize_run(settings, rows, "reward", None, [], {})
    assert summary["metrics"]["max_reward"]["ci95"] == pytest.approx([-0.33197, 1.33197], abs=1e-4)
    report = report_html(summary, rows, tmp_path)
    tables = report.partition("Best episodes")[2]
    assert sorted(range(70, 74), key=lambda seed: tables.index(f"<td>{seed}<")) == [71, 70, 73, 72]
    assert "<h1>a.py:make on A-v0</h1>" in report


def doubled(envs, factor=2):
    return wrappers.vector.TransformReward(envs, lambda reward: factor * reward)


def test_classes_and_functions_as_wrappers():
    assert scored(wrappers=[doubled, (doubled, {"factor": 3})]).episodes[0]["return"] == 24
    env = envcore.make(
        "CartPole-v1", wrappers=[(wrappers.FrameStackObservation, {"stack_size": 3})]
    )
    assert env.reset()[0].shape == (3, 4)
    for single in (wrappers.ClipAction, lambda env: wrappers.TimeLimit(env, 3)):
        with pytest.raises(
            envcore.OptionError, match="wraps a single env, but is given a vector env"
        ):
            envcore.make_vec("Pendulum-v1", 2, wrappers=[single])
    with pytest.raises(envcore.OptionError, match="returned NoneType"):
        envcore.make("CartPole-v1", wrappers=[lambda env: None])
