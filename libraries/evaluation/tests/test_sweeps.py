"""`envcore run --sweep`."""

import json
import shutil
from pathlib import Path

import pytest
from processes import command, started, wait_until

import envcore
from envcore.cli.main import main
from envcore.evaluation.grid import parse_axis

DATA = Path(__file__).parent / "data"
POLICY = """
import pathlib, time
def make(envs, gain=1.0):
    while gain == 7 and pathlib.Path("hold").exists():
        pathlib.Path("held").touch(), time.sleep(0.01)
    return lambda obs: obs[:, 2:] * gain
"""
SWEEP = ["run", "Pendulum-v1", "--policy=mine.py:make", "--max-steps=3", "--episodes=2"]


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(POLICY)
    return lambda *words: main([*SWEEP, "--out=runs/grid", *words])


def contents(folder):
    found = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in found}


def names_in(folder):
    return [run["name"] for run in envcore.compare([folder])["runs"]]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_sweep_of_each_version_opens_and_goes_on(version, tmp_path, capsys):
    folder = shutil.copytree(DATA / f"sweep_v{version}", tmp_path / "grid")
    assert names_in(folder) == ["g=5", "g=10"]
    stored = json.loads((folder / "g=5/summary.json").read_text())
    words = ["run", "Pendulum-v1", "--sweep=option.g=5,10", f"--out={folder}"]
    words += [f"--max-steps={stored['max_steps']}"] if stored["max_steps"] else []
    assert main([*words, "--episodes=12"]) == 0
    assert capsys.readouterr().err.count(f"12 episodes, {stored['episodes']} reused") == 2


def test_reordered_keys_keep_the_baseline(tmp_path):
    file = shutil.copytree(DATA / "sweep_v2", tmp_path / "grid") / "sweep.json"
    file.write_text(json.dumps(json.loads(file.read_text()), sort_keys=True))
    assert file.read_text().index('"g=10":') < file.read_text().index('"g=5":')
    assert names_in(file.parent) == ["g=5", "g=10"]


@pytest.mark.parametrize("has_a_sweep", [False, True])
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--sweep=policy.gian=1,2"], "gian"),
        (["--sweep=option.gg=1,2"], "gg"),
        (["--sweep=policy.gain=3,4", "--metric=retrun"], "Did you mean 'return'"),
        (["--sweep=policy.gain=3,4", "--policy=absent.py:make"], "absent.py"),
    ],
)
def test_a_sweep_that_cannot_start_leaves_all_as_it_was(
    sweep, tmp_path, capsys, has_a_sweep, words, message
):
    assert not has_a_sweep or sweep("--sweep=policy.gain=1,2") == 0
    before = contents(tmp_path)
    assert sweep(*words) == 1 and message in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_later_points_refusal_comes_first_and_its_failure_keeps_the_listing(
    sweep, tmp_path, capsys
):
    sweep("--sweep=policy.gain=1,2")
    before = contents(tmp_path)
    assert sweep("--sweep=policy.gain=3,2", "--seed=5") == 1
    assert "different settings" in capsys.readouterr().err and contents(tmp_path) == before
    assert sweep("--sweep=policy.gain=3,oops") == 1
    assert names_in("runs/grid") == ["gain=1", "gain=2"]
    assert sweep("--sweep=policy.gain=3,2") == 0
    assert names_in("runs/grid") == ["gain=3", "gain=2"]


def test_a_metric_that_the_env_lacks_ends_the_sweep_after_one_run(sweep, capsys):
    assert sweep("--sweep=policy.gain=1,2", "--metric=success") == 1
    assert "no score 'success'" in capsys.readouterr().err
    assert [path.name for path in Path("runs/grid").glob("gain*")] == ["gain=1"]
    assert sweep("--sweep=policy.gain=1,2") == 0


@pytest.mark.slow
def test_one_sweep_at_a_time(sweep, capsys):
    Path("hold").touch()
    with started(command("envcore"), *SWEEP, "--out=runs/grid", "--sweep=policy.gain=1,7") as first:
        wait_until(Path("held").exists)
        assert sweep("--sweep=policy.gain=3,4") == 1
        assert "Another sweep is writing" in capsys.readouterr().err
        Path("hold").unlink()
        assert first.wait(120) == 0
    assert names_in("runs/grid") == ["gain=1", "gain=7"]


def test_values_are_not_split_inside_brackets_or_quotes():
    axis = parse_axis("""option.a=[1,2],(3,[4,5]),{"k": "],"},"x,y",it's,6""")
    assert axis.values == ["[1,2]", "(3,[4,5])", '{"k": "],"}', '"x,y"', "it's", "6"]


def test_a_sweep_runs_its_grid_resumes_and_compares(site):
    (site.folder / "mine.py").write_text(
        "def make(envs, by): return lambda obs: obs[:, 2:] * by[0]"
    )
    words = ["run", "Pendulum-v1", "--policy=mine.py:make", "--max-steps=9", "--out=grid", "--json"]
    words += ["--sweep=option.g=5,10", "--sweep=policy.by=[1,0],[-1,0]"]
    site.envcore(*words, "--episodes=3", exits=0)
    done = site.envcore(*words, "--episodes=4", exits=0)
    result = json.loads(done.stdout)
    assert done.stderr.count("4 episodes, 3 reused") == 4 and result["warnings"] == []
    keywords = {
        "options": {"g": 10},
        "policy_options": {"by": [1, 0]},
        "max_steps": 9,
        "episodes": 4,
    }
    alone = envcore.evaluate("Pendulum-v1", f"{site.folder}/mine.py:make", **keywords).summary
    third = result["runs"][2]
    assert (third["name"], third["mean"]) == ("g=10,by=[1,0]", alone["metrics"]["return"]["mean"])
    assert json.loads(site.envcore("compare", "grid", "--json").stdout) == result
    assert len(result["comparisons"]) == 3 and (site.folder / "grid/comparison.html").exists()
