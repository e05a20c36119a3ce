"""A score follows its benchmark's rule: of success, of starts that repeat, and of divergence."""

import functools
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box
from hypothesis import given
from hypothesis import strategies as st

import envcore
from envcore.cli.main import main
from envcore.evaluation.comparing.contenders import Contender, run_of
from envcore.evaluation.comparing.suites import SuiteSide, compare_suites
from envcore.evaluation.intervals import by_start
from envcore.evaluation.reporting import suite_formats
from envcore.evaluation.storing.summary import remarks

ID, OTHER = "rules/Script-v0", "rules/Other-v0"
# By the seed modulo 4: the flag at each of three steps. `None` leaves the key out.
FLAGS = [(0, 1, 0), (0, 0, 1), (0, 1, None), (0, 0, 0)]
AT_ANY, AT_LAST = [True, True, True, False], [False, True, True, False]


class Script(gymnasium.Env):
    """Reports `FLAGS` under a key, or with `num_starts`, whether the action beat its start."""

    observation_space = action_space = Box(-9, 9, (1,), float)

    def __init__(self, key="is_success", num_starts=None, diverges_below=0):
        self.key, self.num_starts, self.diverges_below = key, num_starts, diverges_below

    def reset(self, seed=None, options=None):
        self.first_seed, self.steps = seed or 0, 0
        return np.zeros(1), {}

    def step(self, action):
        flag, reward = FLAGS[self.first_seed % 4][self.steps], 1.0
        if self.num_starts:
            start = np.random.default_rng(self.first_seed % self.num_starts).uniform()
            flag, reward = action[0] > start, action[0] * start
        self.steps += 1
        info = {} if flag is None else {self.key: np.float32(flag)}
        info["diverged"] = self.first_seed < self.diverges_below
        return np.zeros(1), reward, False, False, info


@pytest.fixture(autouse=True)
def scripts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for env_id in (ID, OTHER):
        gymnasium.register(env_id, Script, max_episode_steps=3)
    yield
    del gymnasium.registry[ID], gymnasium.registry[OTHER]


def steady(envs, level=0.5):
    return lambda obs: np.full((envs.num_envs, 1), level)


scored = functools.partial(envcore.evaluate, ID, steady, episodes=4)


def successes(result):
    return [row["success"] for row in result.episodes]


@pytest.mark.parametrize(
    ("key", "rule", "expected"),
    [
        ("is_success", None, AT_LAST),
        ("is_success", "any", AT_ANY),
        ("success", None, AT_ANY),
        ("success", "last", AT_LAST),
    ],
)
@pytest.mark.parametrize("num_envs", [1, 3])
def test_an_outside_envs_success_and_both_rates(key, rule, expected, num_envs):
    result = scored(options={"key": key}, success=rule, num_envs=num_envs)
    assert successes(result) == expected
    assert result.summary["success_by_rule"] == {"any": 0.75, "last": 0.5}
    assert "0.5 at the last step" in remarks(result.summary)[0]


def test_rules_that_agree_get_no_remark():
    summary = scored(seed=1, episodes=3).summary
    assert (summary["success_by_rule"], remarks(summary)) == ({}, [])


@pytest.mark.slow
def test_a_plugins_id_counts_any_step(site):
    site.add(
        "own",
        """
        import envcore, gymnasium
        class Once(gymnasium.Wrapper):
            def step(self, action):
                self.steps = getattr(self, "steps", 0) + 1
                return *self.env.step(action)[:4], {"is_success": self.steps % 3 == 1}
        @envcore.hookimpl
        def describe():
            return envcore.Catalog([envcore.EnvInfo("own/Once-v0", "", 3)])
        @envcore.hookimpl
        def make_env():
            return Once(gymnasium.make("CartPole-v1").unwrapped)
        """,
    )
    for flags, mean in (([], 1), (["--success=last"], 0)):
        printed = site.envcore("run", "own/Once-v0", "--episodes=1", "--json", *flags, exits=0)
        assert json.loads(printed.stdout)["metrics"]["success"]["mean"] == mean


def test_the_rule_is_a_setting_of_the_folder():
    scored(out="last"), scored(out="any", success="any")
    with pytest.raises(envcore.DataError, match="its success is None, not 'any'"):
        scored(out="last", success="any")
    longer = scored(out="last", success="last", episodes=8)
    assert (longer.reused, longer.summary["success_by_rule"]) == (4, {"any": 0.75, "last": 0.5})
    with pytest.warns(UserWarning) as caught:
        envcore.compare(["any", "last"])
    assert "success counts is last, not any" in str(caught[0].message)
    with pytest.raises(envcore.DataError, match="success counts"):
        envcore.compare(["both=any,last", "any"])


def as_format_3(folder):
    """Leave what release 1.4 stored, which counted any step."""
    settings = json.loads((file := Path(folder, "settings.json")).read_text())
    for name in ("success", "success_rule", "num_starts"):
        del settings[name]
    file.write_text(json.dumps(settings | {"format_version": 3}))
    log = Path(folder, "episodes.jsonl")
    log.write_text(log.read_text().replace(', "success_lost": true', ""))


def test_an_earlier_folder_goes_on_only_under_its_rule():
    scored(out="old", success="any"), as_format_3("old"), scored(out="new")
    with pytest.warns(UserWarning, match="success counts is last, not any"):
        envcore.compare(["old", "new"])
    for given_too in ({}, {"success": "last"}, {"resume_unchecked": True}):
        with pytest.raises(envcore.DataError, match="add --success any"):
            scored(out="old", episodes=8, **given_too)
    for episodes in (8, 12):
        longer = scored(out="old", episodes=episodes, success="any")
        assert successes(longer) == AT_ANY * (episodes // 4) and longer.reused == episodes - 4
        assert longer.summary["success_by_rule"] == {} and remarks(longer.summary) == []


@pytest.mark.parametrize("settings", [{"options": {"key": "success"}}, {"seed": 3, "episodes": 1}])
def test_an_earlier_folder_that_the_new_default_leaves_alone_goes_on(settings):
    scored(out="old", success="any", **settings), as_format_3("old")
    longer = {**settings, "episodes": 8}
    assert successes(scored(out="old", **longer)) == successes(scored(**longer))


@pytest.mark.parametrize("episodes", [20, 25])
@pytest.mark.parametrize("metric", ["success", "return"])
def test_episodes_with_one_start_are_one_draw(episodes, metric):
    def judged(count):
        for level in (0.3, 0.7):
            settings = {"options": {"num_starts": 10}, "policy_options": {"level": level}}
            out = f"{count}-{level}"
            suite = envcore.evaluate_suite([ID, OTHER], steady, episodes=count, out=out, **settings)
        whole = envcore.compare([f"{count}-0.3", out], metric)
        parts = [whole, whole["tasks"][ID]]
        return [
            suite.tasks[ID].summary["metrics"][metric],
            *({key: part["runs"][1][key] for key in ("mean", "ci95", "draws")} for part in parts),
            *(
                {key: part["comparisons"][0][key] for key in ("difference", "ci95", "p_value")}
                for part in parts
            ),
        ], remarks(suite.tasks[ID].summary)

    (once, said_once), (repeated, said) = judged(10), judged(episodes)
    for one, other in zip(once, repeated, strict=True):
        assert np.hstack([*other.values()]) == pytest.approx(np.hstack([*one.values()]), abs=1e-12)
    assert said_once == [] and f"{episodes} episodes count as 10 draws" in said[0]


@given(st.lists(st.integers(0, 99), min_size=1, unique=True), st.integers(1, 12))
def test_a_draw_is_the_mean_of_its_starts_scores(seeds, count):
    scores = np.sqrt(seeds)
    starts = np.array(seeds) % count
    expected = [scores[starts == start].mean() for start in set(starts)]
    assert sorted(by_start(scores, seeds, count)) == pytest.approx(sorted(expected))


@pytest.mark.parametrize("kind", ["runs", "sweep", "suite"])
def test_every_form_says_how_many_episodes_diverged(kind, capsys):
    words = ["run", ID, "--out=a", "--option=diverges_below=22"]
    if kind == "sweep":
        words[-1] = "--sweep=option.diverges_below=0,22"
    assert main([*words[:2], *[OTHER] * (kind == "suite"), *words[2:]]) == 0
    scored(out="b", episodes=32)
    given = ["compare", "a", *["b"] * (kind == "runs"), *["--grid"] * (kind == "sweep")]
    for form in ([], ["--json"], ["--csv"], ["--latex"], ["--out=a.html"], ["--out=a.svg"]):
        capsys.readouterr()
        assert main([*given, *form]) == 0
        assert "22 of 32" in capsys.readouterr().out
    pages = [Path("a.html"), *Path("a").glob("*.html")]
    assert all("22 of 32" in page.read_text() for page in pages)
    assert "diverged" in Path("a.svg").read_text()


def solved_suite(name, tasks, seeds):
    settings = {
        "format_version": 4,
        "versions": {"envcore": envcore.__version__},
        "unseeded": False,
    }
    rows = [{"seed": seed, "success": True} for seed in range(seeds)]
    runs = {f"t/{n}": [run_of(Path(name), settings, rows, ["success"])] for n in range(tasks)}
    groups = {"all": list(runs), "half": list(runs)[::2]}
    return SuiteSide(name, name, [], {one: Contender(name, runs[one]) for one in runs}, groups)


def test_a_group_of_every_task_is_printed_once_as_the_overall_score():
    result = compare_suites([solved_suite(name, 4, 5) for name in "ab"], None)
    names = [row[0] for row in suite_formats.table_rows(result)[5:]]
    assert names == ["half (2 tasks)", "overall"] and "all,group" not in suite_formats.as_csv(
        result
    )
    assert result["groups"]["all"]["comparisons"] == result["comparisons"]


@pytest.mark.parametrize(("seeds", "is_wide"), [(16, True), (200, False)])
def test_an_interval_that_few_seeds_make_wide_says_so(seeds, is_wide):
    result = compare_suites([solved_suite("a", 10, seeds)], None)
    assert (round(result["runs"][0]["ci95"][0], 3) == 0.806) is is_wide
    for text in (suite_formats.as_latex(result), suite_formats.as_html(result, Path())):
        assert ("More seeds would narrow it" in text) is is_wide
