"""Suites: running them, going on with them, and their tables."""

import csv
import io
import json
import re
from pathlib import Path
from urllib.parse import unquote

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box

import envcore
from envcore.cli.main import main
from envcore.evaluation.comparing.statistics import holm
from envcore.evaluation.running.replay import Replay

BROKEN = set()
IDS = [f"toy/{name}-v0" for name in ("Always", "Even", "Never")]


class Guess(gymnasium.Env):
    """It is solved if the action is above a number that the seed draws, plus the task's bar."""

    observation_space = action_space = Box(-9, 9, (1,), float)

    def __init__(self, bar):
        self.bar = bar

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.first_seed, self.needed = seed, self.bar + self.np_random.uniform()
        return np.zeros(1), {}

    def step(self, action):
        if (self.bar, self.first_seed) in BROKEN:
            raise RuntimeError("the arm fell off")
        solved = bool(action[0] > self.needed)
        return np.zeros(1), action[0] - self.needed, True, False, {"is_success": solved}


@pytest.fixture(autouse=True)
def toy_tasks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for env_id, bar in zip(IDS, (-5, 0, 5), strict=True):
        gymnasium.register(env_id, Guess, max_episode_steps=1, kwargs={"bar": bar})
    yield
    BROKEN.clear()
    for env_id in IDS:
        del gymnasium.registry[env_id]


def steady(envs, level=0.5):
    return lambda obs: np.full((envs.num_envs, 1), level)


def suite(out, level=0.5, ids="toy/*", episodes=20):
    given = {"policy_options": {"level": level}, "episodes": episodes}
    return envcore.evaluate_suite(ids, steady, out=out, **given)


def printed(capsys, *words):
    assert main(list(words)) == 0
    return capsys.readouterr().out


def test_each_task_has_the_rows_of_its_own_run_and_overall_is_their_mean():
    result, alone = suite("a"), [envcore.evaluate(one, steady, episodes=20) for one in IDS]
    assert [result.tasks[one].episodes for one in IDS] == [one.episodes for one in alone]
    means = [one.summary["metrics"]["success"]["mean"] for one in alone]
    assert means[::2] == [1, 0] and result.overall["mean"] == pytest.approx(np.mean(means))
    assert suite(None).overall == result.overall
    assert envcore.compare(["a"])["runs"][0]["ci95"] == result.overall["ci95"]


def test_a_failing_task_stops_no_other_and_there_is_no_score_until_it_is_there():
    BROKEN.add((0, 18))
    with pytest.raises(
        envcore.EnvcoreError, match=r"(?s)1 of 3 tasks.*toy/Even-v0: .*arm fell off"
    ):
        suite("a")
    assert Path("a/toy_Never-v0/summary.json").exists() and not Path("a/report.html").exists()
    with pytest.raises(envcore.DataError, match=r"unfinished.*toy/Even-v0"):
        envcore.compare(["a"])
    BROKEN.clear()
    again = suite("a")
    assert again.overall == suite("b").overall and again.tasks[IDS[2]].reused == 20


def test_it_grows_by_tasks_and_episodes_but_never_under_another_policy():
    suite("a", ids=IDS[1:], episodes=5)
    before = {path: path.read_bytes() for path in Path("a").rglob("*") if path.is_file()}
    with pytest.raises(envcore.DataError, match="different settings"):
        suite("a", level=0.9)
    assert before == {path: path.read_bytes() for path in Path("a").rglob("*") if path.is_file()}
    assert [one.reused for one in suite("a").tasks.values()] == [0, 5, 5]


def test_a_resumed_suite_plays_each_folder_again_once(monkeypatch):
    suite("a", episodes=3)
    checked, check = [], Replay.check
    monkeypatch.setattr(
        Replay,
        "check",
        lambda self, whole: checked.append(self.settings.env_id) or check(self, whole),
    )
    assert [one.reused for one in suite("a", episodes=5).tasks.values()] == [3, 3, 3]
    assert checked == IDS


def test_a_policy_is_loaded_once_unless_each_task_has_its_own(capsys):
    source = "print('loaded')\nmake = lambda envs: lambda obs: obs + {}\n"
    for name, level in (("Always", -9), ("Even", 1), ("Never", 9)):
        Path(f"{name}.py").write_text(source.format(level))
    envcore.evaluate_suite(IDS, "Even.py:make", episodes=2, out="a")
    assert capsys.readouterr().out == "loaded\n"
    tasks = envcore.evaluate_suite(IDS, "{name}.py:make", episodes=2).summary["tasks"]
    assert [one["runs"][0]["mean"] for one in tasks.values()] == [0, 1, 1]


def test_weights_that_change_between_tasks_are_not_scored():
    Path("level.npy").write_text("0.5")
    Path("reader.py").write_text(
        "import os\ndef make(envs):\n"
        "    level = float(open('level' + '.npy').read())\n"
        "    os.system('echo 0.9 > level.npy')\n"
        "    return lambda obs: obs + level\n"
    )
    with pytest.raises(envcore.DataError, match=r"level\.npy changed"):
        envcore.evaluate_suite(IDS, "reader.py:make", episodes=2, out="a")


def test_the_table_has_each_tasks_own_comparison_corrected_for_their_number(capsys):
    suite("runs/low", 0.1), suite("runs/high", 0.9)
    result = envcore.compare(["runs/low", "runs/high"])
    alone = envcore.compare([f"runs/{one}/toy_Even-v0" for one in ("low", "high")])["comparisons"][
        0
    ]
    own = [task["comparisons"][0] for task in result["tasks"].values()]
    assert [own[1][key] for key in ("ci95", "p_value")] == [alone["ci95"], alone["p_value"]]
    assert [one["p_holm"] for one in own] == holm([one["p_value"] for one in own])
    (overall,) = result["comparisons"]
    assert overall["difference"] == pytest.approx(alone["difference"] / 3)
    assert overall["ci95"][0] > 0 and overall["p_value"] < 0.01
    words = ("compare", "runs/low", "runs/high")
    assert json.loads(printed(capsys, *words, "--json")) == result
    *_, last = csv.DictReader(io.StringIO(printed(capsys, *words, "--csv")))
    assert (last["task"], float(last["high difference"])) == ("overall", overall["difference"])
    for form in ([], ["--latex"]):
        text = printed(capsys, *words, *form)
        assert re.search(r"task\W+low\W+high", text) and "20 episodes" in text and "success" in text


def test_groups_of_suites_pool_training_seeds_and_other_tasks_are_named():
    for index, level in enumerate((0.1, 0.2, 0.6, 0.9)):
        suite(str(index), level)
    pooled = envcore.compare(["low=0,1", "high=2,3"])
    means = [envcore.compare([str(index)])["runs"][0]["mean"] for index in range(4)]
    assert [run["mean"] for run in pooled["runs"]] == pytest.approx(
        np.reshape(means, (2, 2)).mean(1)
    )
    assert pooled["comparisons"][0]["test"] == "t over runs and seeds"
    suite("fewer", ids=IDS[:2])
    with pytest.raises(envcore.DataError, match="only 0 has toy/Never-v0"):
        envcore.compare(["0", "fewer"])
    with pytest.raises(envcore.OptionError, match="not a suite's folder"):
        envcore.compare(["0", "1/toy_Even-v0"])


def test_a_page_links_to_each_tasks_report(capsys):
    suite("runs/<b>"), suite("runs/$a$ #1")
    printed(capsys, "compare", "runs/<b>", "runs/$a$ #1", "--out", "both.html")
    for page, count in ((Path("runs/<b>/report.html"), 3), (Path("both.html"), 6)):
        links = set(re.findall(r'<a href="(.*?)"', text := page.read_text()))
        assert len(links) == count and all((page.parent / unquote(one)).is_file() for one in links)
        assert "http" not in text
    assert "&lt;b&gt;</text>" in text and "$a$ #1</text>" in text


def test_the_command_takes_several_ids_and_refuses_before_it_runs(capsys):
    assert "overall" in printed(capsys, "run", *IDS[:2], "--episodes=2")
    for words, cause in (
        (["toy/Zebra*"], "No id matches"),
        (["toy/@few"], "Unknown group"),
        ([IDS[0], "Absent-v0"], "Absent"),
        (["toy/*", "--episodes=0"], "episodes must be"),
        (["toy/*", "--policy=absent.py:make"], "absent.py"),
        (["toy/*", "--video=a.gif"], "--videos"),
    ):
        assert main(["run", *words, "--out=a"]) == 1
        assert cause in capsys.readouterr().err and not Path("a").exists()


def test_a_suite_of_format_1_opens():
    result = envcore.compare([Path(__file__).parent / "data/suite_v1"])
    assert list(result["tasks"]) == ["CartPole-v1", "MountainCar-v0"]
    assert result["tasks"]["MountainCar-v0"]["runs"][0]["mean"] == -200


def test_each_value_of_an_option_is_a_task_with_all_that_a_suite_has(capsys):
    by_ids, given = suite("ids"), {"policy_options": {"level": 0.5}, "episodes": 20}
    tasks = {"option.bar": np.array([-5, 0, 5])}
    ours = envcore.evaluate_suite(IDS[0], steady, tasks=tasks, out="a", trajectories=True, **given)
    assert list(ours.tasks) == ["-5", "0", "5"] and ours.overall == by_ids.overall
    assert [one.episodes for one in ours.tasks.values()] == [by_ids.tasks[i].episodes for i in IDS]
    rewards = envcore.load_trajectory("a", 3, task=5)["rewards"]
    assert rewards.tolist() == [ours.tasks["5"].episodes[3]["return"]]
    for task in (None, 6):
        with pytest.raises(envcore.DataError, match="name one of its tasks"):
            envcore.load_trajectory("a", 3, task=task)
    words = ["run", IDS[0], f"--policy={__name__}:steady", "--policy-option=level=0.5"]
    words += ["--tasks=option.bar=-5,0,5", "--episodes=20", "--trajectories", "--out=a", "--json"]
    assert main(words) == 0 and "reused: 60" in capsys.readouterr().err
    assert list(envcore.compare(["a"])["tasks"]) == ["-5", "0", "5"]


def test_a_factory_is_told_the_value_that_names_its_task():
    told = []
    envcore.evaluate_suite(
        IDS[0], lambda envs, task: told.append(task) or steady(envs), tasks={"reset.k": ["a", 2]}
    )
    assert told == ["a", "2"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--tasks=policy.level=1,2"], "option.KEY or reset.KEY"),
        (["--tasks=reset.k"], "--tasks takes"),
        (["--tasks=reset.k=1,1"], "same name"),
        (["--tasks=option.token=a,b"], "secret"),
        (["--tasks=option.bar=1,2", "--option=bar=1"], "second time"),
        (["--tasks=reset.k=1,2", "--tasks=reset.j=1,2"], "given once"),
        ([IDS[1], "--tasks=reset.k=1,2"], "one id"),
    ],
)
def test_unusable_tasks_are_refused_before_anything_is_written(words, cause, capsys):
    assert main(["run", IDS[0], *words, "--out=a"]) == 1
    assert cause in capsys.readouterr().err and not Path("a").exists()
