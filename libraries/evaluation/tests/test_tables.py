"""What papers print: fall rates, recorded means, and a sweep's grid."""

import csv
import io
import json

import gymnasium
import numpy as np
import pytest

import envcore
from envcore.cli.main import main

STAIRS = "TablesStairs-v0"


class Stairs(gymnasium.Env):
    """Pays `pay` and a tenth of its seed a step. An odd seed falls at its second step."""

    observation_space = action_space = gymnasium.spaces.Box(-1, 1)

    def __init__(self, pay=1, name="", other=0):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seed, self.steps = seed or 0, 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        falls, info = (
            self.seed % 2 == 1 and self.steps == 2,
            {"height": self.steps, "one": 1 - 1e-7 * self.seed},
        )
        return np.zeros(1, np.float32), self.pay + self.seed / 10, falls, False, info


@pytest.fixture(autouse=True)
def registered(monkeypatch, tmp_path):
    spec = gymnasium.envs.registration.EnvSpec(STAIRS, Stairs, max_episode_steps=4)
    monkeypatch.setitem(gymnasium.registry, STAIRS, spec)
    monkeypatch.chdir(tmp_path)


def test_rows_say_who_fell_and_have_means_and_sums(tmp_path):
    result = envcore.evaluate(STAIRS, episodes=4, num_envs=3, record=["height", "one"], out="run")
    assert [
        (row["terminated"], row["mean_height"], row["sum_height"]) for row in result.episodes
    ] == [
        (False, 2.5, 10),
        (True, 1.5, 3),
    ] * 2
    assert result.summary["metrics"]["terminated"] == {
        "mean": 0.5,
        "ci95": pytest.approx([0.15, 0.85], abs=1e-3),
    }
    page = (tmp_path / "run/report.html").read_text()
    assert 'aria-label="mean_height,' in page
    assert not any(
        f'aria-label="{name},' in page for name in ("max_one", "max_reward", "terminated")
    )


def test_a_column_that_older_rows_lack_is_never_averaged(tmp_path):
    old = envcore.evaluate(STAIRS, episodes=2, record=["height"], out="run").episodes
    added = ("terminated", "mean_height", "sum_height")
    lines = [json.dumps({k: v for k, v in row.items() if k not in added}) + "\n" for row in old]
    (tmp_path / "run/episodes.jsonl").write_text("".join(lines))
    resumed = envcore.evaluate(STAIRS, episodes=4, record=["height"], out="run")
    assert resumed.reused == 2 and resumed.summary["partial_columns"] == list(added)
    assert list(resumed.summary["metrics"]) == [
        "return",
        "max_reward",
        "length",
        "final_height",
        "max_height",
    ]
    with pytest.raises(envcore.DataError, match="seed 0 has no number for 'terminated'"):
        envcore.compare({"a": "run", "b": "run"}, "terminated")


def swept(capsys, *axes, episodes=4):
    assert (
        main(
            [
                "run",
                STAIRS,
                f"--episodes={episodes}",
                "--out=grid",
                *(f"--sweep=option.{one}" for one in axes),
            ]
        )
        == 0
    )
    assert "settings" not in capsys.readouterr().err

    def printed(*flags, code=0):
        assert main(["compare", "grid", "--grid", *flags]) == code
        return "".join(capsys.readouterr())

    return printed


def test_a_grid_of_two_options(capsys, tmp_path):
    printed = swept(capsys, "pay=-1,10", 'name=a_b,"=1,&",[1,2]')
    assert printed().splitlines() == [
        'pay  name=a_b  name="=1,&"  name=[1,2]',
        "-1   -3 ± 2    -3 ± 2       -3 ± 2",
        "10   30 ± 18   30 ± 18      30 ± 18",
        "Mean return ± half of its 95% interval, over 4 episodes each.",
    ]
    rows = list(csv.reader(io.StringIO(printed("--csv", "--metric=terminated"))))
    assert rows[1] == ["-1", *["0.50 [0.15, 0.85]"] * 3] and rows[0][2] == 'name="=1,&"'
    latex = printed("--latex")
    assert r'pay & a\_b & "=1,\&" & {[}1,2{]} \\' in latex and r"\bottomrule" in latex
    assert r"-1 & $-3 \pm 2$ &" in latex
    assert "Mean return" in latex and "4 episodes" in latex
    plot = (tmp_path / "grid/comparison.html").read_text().partition("</svg>")[0]
    assert plot.count(">name=") == 3  # the legend's lines


def test_a_grid_of_one_option_and_of_too_many(capsys):
    assert swept(capsys, "name==1,b")("--csv").splitlines()[:2] == ["name,return", "'=1,3.4 ± 1.9"]
    assert "one or two" in swept(capsys, "pay=1,2", "name=a,b", "other=1,2")(code=1)
    assert main(["compare", "grid/name=b", "grid/name==1", "--grid"]) == 1
    assert "--grid takes one folder" in capsys.readouterr().err


def test_an_uneven_interval_is_printed_by_its_ends(capsys):
    printed = swept(capsys, "pay=1,10", episodes=5)
    low, high = envcore.compare("grid")["runs"][1]["ci95"]
    assert printed().splitlines()[2:] == [
        f"10   32.6 [{low:.1f}, {high:.1f}]",
        "Mean return [its 95% interval], over 5 episodes each.",
    ]
    assert 32.64 - low > high - 32.64 + 1 and "pm" not in printed("--latex")
