"""`envcore compare`, and sweeps."""

import csv
import io
import json

import numpy as np
import pytest

import envcore
from envcore.cli.main import main


def stored(folder, returns, first_seed=0, successes=None, **settings):
    folder.mkdir(parents=True)
    rows = [
        {"seed": first_seed + index, "return": float(value), "max_reward": 1, "length": 1}
        | ({} if successes is None else {"success": bool(successes[index])})
        for index, value in enumerate(returns)
    ]
    (folder / "episodes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows[::-1]))
    (folder / "settings.json").write_text(json.dumps({"format_version": 1, **settings}))
    (folder / "summary.json").write_text("{}")
    return folder


def test_later_minus_first_on_shared_seeds(tmp_path):
    first = stored(tmp_path / "a", [9, 9, 1, 2, 3, 4], options={"gain": 1})
    later = stored(tmp_path / "b", [2, 4, 6, 8, 0], 2, options={"gain": 2})
    with pytest.warns(UserWarning) as warned:
        result = envcore.compare([first, later])
    (one,) = result["comparisons"]
    assert (result["metric"], one["difference"], one["p_value"]) == ("return", 2.5, 2 / 16)
    assert one["disagreements"][0] == {"seed": 5, "first": 4, "later": 8}
    assert "option gain is 2, not 1" in str(warned[0].message) and "4 seeds" in str(
        warned[1].message
    )
    with pytest.raises(envcore.DataError, match="share no seed"):
        envcore.compare([first, stored(tmp_path / "c", [1], 50)])
    with pytest.raises(envcore.OptionError, match="Did you mean 'max_reward'"):
        envcore.compare([first, later], metric="max_rewrd")
    with pytest.raises(envcore.DataError, match="not a run's folder"):
        envcore.compare([first, tmp_path / "absent"])


def test_success_gets_mcnemars_test_and_holms_correction(tmp_path):
    wins = [[0] * 10, [1] * 8 + [0] * 2, [1] * 3 + [0] * 7, [0] * 10]
    result = envcore.compare(
        [stored(tmp_path / str(n), range(10), 0, w) for n, w in enumerate(wins)]
    )
    found = [
        [one[key] for key in ("difference", "p_value", "p_holm")] for one in result["comparisons"]
    ]
    assert np.allclose(found, [[0.8, 2 / 256, 6 / 256], [0.3, 2 / 8, 4 / 8], [0, 1, 1]])
    assert result["metric"] == "success" and result["comparisons"][2]["ci95"] == pytest.approx(
        [-0.23098, 0.23098], abs=1e-5
    )


def test_three_failures_in_fifty_are_no_proof_as_flags_or_as_returns(tmp_path):
    wins = [[0] * 3 + [1] * 47, [1] * 50]
    runs = [stored(tmp_path / str(n), one, 0, one) for n, one in enumerate(wins)]
    for metric in ("success", "return"):
        (one,) = envcore.compare(runs, metric)["comparisons"]
        assert one["ci95"] == pytest.approx([-0.02512, 0.14050], abs=1e-5)
        assert (one["p_value"], one["notes"]) == (pytest.approx(0.25), [])


def test_copies_of_a_run_add_no_evidence(tmp_path):
    def judged(**groups):
        (one,) = envcore.compare(groups)["comparisons"]
        return [one["p_value"], *one["ci95"]]

    lost, won = (
        [stored(tmp_path / f"{flag}{n}", [0] * 3, 0, [flag] * 3) for n in "ab"] for flag in (0, 1)
    )
    assert judged(a=lost, b=won) == judged(a=lost[0], b=won[0])
    assert judged(a=lost, b=won)[0] == pytest.approx(0.25)
    scores = np.random.default_rng(0).normal(size=(4, 30)) + np.array([[0], [0.2], [3], [3.1]])
    runs = [[stored(tmp_path / f"{n}-{i}", row) for i in range(3)] for n, row in enumerate(scores)]
    once = judged(a=[runs[0][0], runs[1][0]], b=[runs[2][0], runs[3][0]])
    assert judged(a=runs[0] + runs[1], b=runs[2] + runs[3]) == pytest.approx(once)


def test_the_output_names_a_lone_run_and_an_interval_that_p_does_not_back(tmp_path, capsys):
    runs = [
        str(stored(tmp_path / str(n), one))
        for n, one in enumerate([[0, 3, 5], [10, 13.1, 15.2], [4, 1, 9]])
    ]
    for words, note in [
        (runs[:2], "interval and the p-value disagree"),
        ([runs[0], f"group={runs[1]},{runs[2]}"], "assumed to vary as the group's runs do"),
    ]:
        assert main(["compare", *words, "--out", str(tmp_path / "page.html")]) == 0
        assert note in capsys.readouterr().out and note[:13] in (tmp_path / "page.html").read_text()
        assert main(["compare", *words, "--csv"]) == 0
        assert note in capsys.readouterr().err
    assert envcore.compare([runs[0], runs[2]])["comparisons"][0]["notes"] == []


def test_groups_by_name_and_folders_whose_names_look_like_groups(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, level in {"x=1,y": 0, "x=2,y": 4, "b": 1, "c": 7}.items():
        stored(tmp_path / name, level + np.arange(30) % 3)
    (single,) = envcore.compare(["x=1,y", "b"])["comparisons"]
    result = envcore.compare(["A=x=1,y,x=2,y", "B=b,c"])
    assert [run["folders"] for run in result["runs"]] == [["x=1,y", "x=2,y"], ["b", "c"]]
    assert result == envcore.compare({"A": ["x=1,y", "x=2,y"], "B": ["b", "c"]})
    (group,) = result["comparisons"]
    assert single["p_value"] < 1e-6 and group["p_value"] > 0.3 and group["difference"] == 2
    assert group["ci95"][0] < -2 and group["ci95"][1] > 6


@pytest.mark.parametrize(
    "settings",
    [
        *({name: 5} for name in ("options", "digests", "wrappers", "env_id", "record")),
        {"options": [1]},
        {"digests": {"the file of the option a": 5}},
        {"wrappers": [["a/b", 5]]},
    ],
)
def test_wrongly_typed_settings_are_named(tmp_path, settings):
    runs = [stored(tmp_path / "a", [1, 2]), stored(tmp_path / "b", [1, 2], **settings)]
    with pytest.raises(envcore.DataError, match=f"is damaged .its {next(iter(settings))} is"):
        envcore.compare(runs)


@pytest.mark.posix
def test_an_unknown_user_or_a_loop_of_links_gets_one_message(tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)
    good = stored(tmp_path / "a", [1, 2])
    for path, message in (("~nosuchuser/x", "home folder"), (loop / "x", "form a loop")):
        for use in (
            lambda path: envcore.compare([good, path]),
            lambda path: envcore.compare([good, f"group={good},{path}"]),
            lambda path: envcore.evaluate("CartPole-v1", out=path),
            lambda path: envcore.evaluate("CartPole-v1", f"{path}.py:make"),
        ):
            with pytest.raises(envcore.EnvcoreError, match=message):
                use(path)


@pytest.mark.posix  # for these folders' names
def test_names_stay_text(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = ["=SUM(A1)", "<script>a_b&50%\\input{x}"]
    for index, name in enumerate(names):
        stored(tmp_path / name, [1 - index, 2, 3 - index], options={"note": name})
    assert main(["compare", *names, "--csv", "--out", "page.html"]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["run"] for row in rows] == ["'=SUM(A1)", names[1]]
    assert float(rows[1]["difference"]) == pytest.approx(-2 / 3)
    page = (tmp_path / "page.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and page.count("<svg") == 3
    assert main(["compare", *names, "--latex"]) == 0
    assert r"a\_b\&50\%\textbackslash{}input\{x\} & 3" in capsys.readouterr().out


def test_an_unfinished_run_is_refused(tmp_path):
    runs = [stored(tmp_path / name, [1, 2, 3]) for name in "ab"]
    for spoil in (lambda file: file.write_text('{"episodes": 4}'), lambda file: file.unlink()):
        spoil(runs[1] / "summary.json")
        with pytest.raises(envcore.DataError, match="b is unfinished"):
            envcore.compare(runs)


@pytest.mark.parametrize(
    "other",
    [
        {"env_id": "Pendulum-v1"},
        {"options": {"legacy": True}},
        {"max_steps": 5},
        {"wrappers": [["a/normalize", {"stats": "a.npz", "clip_obs": 1}]]},
    ],
)
def test_a_group_is_of_one_task_but_each_run_has_its_own_statistics(tmp_path, other, recwarn):
    def run(name, **changes):
        settings = {"env_id": "A-v0", "wrappers": [["a/normalize", {"stats": f"{name}.npz"}]]}
        digests = {"the file of wrapper 1's option stats": name}
        return stored(tmp_path / name, [1, ord(name)], digests=digests, **settings | changes)

    a, b, c, d = run("a"), run("b"), run("c"), run("d", **other)
    assert envcore.compare({"one": a, "group": [b, c]})["warnings"] == [] and not recwarn
    with pytest.raises(envcore.DataError, match="'group' pools runs with different env settings"):
        envcore.compare({"one": a, "group": [b, d]})


@pytest.mark.parametrize("form", [[], ["--csv"], ["--latex"], ["--json"], ["--out=page.html"]])
def test_every_output_names_what_differs(tmp_path, monkeypatch, capsys, form):
    monkeypatch.chdir(tmp_path)
    for name, gravity in (("a", 10), ("b", 2)):
        stored(tmp_path / name, [1, gravity], options={"g": gravity, "token": f"SECRET{name}"})
    assert main(["compare", "a", "b", *form]) == 0
    for text in (capsys.readouterr().out, *(page.read_text() for page in tmp_path.glob("*.html"))):
        assert "option g is 2, not 10" in text and "SECRET" not in text
