"""Sweeps over checkpoints, wrappers and flags, their labels, and what pages and figures say."""

import json
import re
import shutil
from pathlib import Path

import processes
import pytest
from hypothesis import given
from hypothesis import strategies as st

import envcore
from envcore.cli.main import main
from envcore.evaluation.checkpoints import short_names, steps_in

RUN = ["run", "Pendulum-v1", "--episodes=3", "--max-steps=9"]
SCALING = """import gymnasium
class Scaled(gymnasium.vector.VectorRewardWrapper):
    def __init__(self, env, by):
        super().__init__(env)
        self.rewards = lambda rewards: by * rewards
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_checkpoints(folder, gain=1):
    Path(folder).mkdir()
    for step in (1000, 200, 30):
        text = f"make = lambda envs: lambda obs: obs[:, 2:] * {-gain * step / 1000}"
        Path(folder, f"step_{step}.py").write_text(text)


def texts_of(file):
    return " ".join(re.findall(r">([^<]*)</text>", Path(file).read_text()))


@pytest.mark.parametrize(
    ("paths", "steps"),
    [
        (["c/000000102400", "c/000000020480"], [102400, 20480]),
        (["ppo2_500_steps_v3.zip", "ppo2_10_steps_v3.zip", "best.zip"], [500, 10, None]),
        (["c/020/pretrained_model", "c/100/pretrained_model"], [20, 100]),
        (["epoch=0050-score=0.91.ckpt", "epoch=0100-score=0.85.ckpt"], [50, 100]),
        (["net_500k.h5", "net_1.5M.h5"], [500_000, 1_500_000]),
        (["model_1m.zip", "model_500k.zip", "model_1B.zip"], [10**6, 500_000, 10**9]),
        (["m_1.5e6.pt", "m_2.0e+06.pt", "m_5E5.pt", "m_1e10"], [1.5e6, 2e6, 5e5, 1e10]),
        (["m_1_500_000", "m_200,000", "m_1p2M", "m_2million"], [1.5e6, 2e5, 1.2e6, 2e6]),
        (["m_500ksteps_v2", "m_1Msteps_v2", "m_2.5bSteps_v2"], [5e5, 1e6, 2.5e9]),
        (["m_100_lr3e-4", "m_200_lr1e-5"], [100, 200]),
        (["vla_7b_step20", "vla_7b_step100"], [20, 100]),
        (["after_5min", "after_10min"], [5, 10]),
        (["seed1/final.onnx", "seed2/final.onnx"], [None, None]),
        (["ppo2.zip", "td3.zip"], [None, None]),
        (["ws://host:8000", "ws://host:8001"], [None, None]),
    ],
)
def test_a_step_is_read_from_a_name(paths, steps):
    assert steps_in(paths) == steps


@given(st.lists(st.text("ab/_", min_size=1, max_size=40), min_size=1, max_size=5, unique=True))
def test_short_names_stay_unique(paths):
    names = short_names(paths)
    assert len(set(names)) == len(paths) and all(names)


def test_short_names_keep_only_what_differs():
    assert short_names(["runs/a/eval", "runs/b/eval"]) == ["a", "b"]
    assert short_names(["x/ppo/1", "y/ppo/2", "y/sac/1"]) == ["ppo/1", "ppo/2", "sac/1"]
    assert short_names([f"diffusion_unet_pusht_{one}_final" for one in ("lr3", "lr4")]) == [
        "lr3",
        "lr4",
    ]


def test_checkpoints_give_a_curve_in_the_order_of_their_steps(capsys):
    for seed in (1, 2):
        write_checkpoints(f"c{seed}", seed)
        assert main([*RUN, f"--sweep=policy=c{seed}/*.py:make", f"--out=curve{seed}"]) == 0
    one, other, both = (
        envcore.compare([name])["runs"] for name in ("curve1", "curve2", "a=curve1,curve2")
    )
    assert [run["step"] for run in one] == [run["step"] for run in both] == [30, 200, 1000]
    alone = envcore.evaluate("Pendulum-v1", "c1/step_200.py:make", episodes=3, max_steps=9)
    assert one[1]["mean"] == alone.summary["metrics"]["return"]["mean"]
    assert both[1]["mean"] == pytest.approx((one[1]["mean"] + other[1]["mean"]) / 2)
    for ending, start in (("pdf", b"%PDF"), ("png", b"\x89PNG"), ("svg", b"<?xml")):
        assert main(["compare", "a=curve1,curve2", "--grid", f"--out=curve.{ending}"]) == 0
        assert Path(f"curve.{ending}").read_bytes().startswith(start)
    assert re.search("training step.*return.*2 runs of 3 episodes", texts_of("curve.svg"))


def test_a_pattern_skips_other_files_and_a_missing_policy_stops_all_at_once(capsys):
    Path("config.json").write_text("{}")
    for sweep, cause in (("policy=*.json", "No checkpoint"), ("policy=random,a.py:b", "a.py")):
        assert main([*RUN, f"--sweep={sweep}", "--out=a"]) == 1
        assert cause in capsys.readouterr().err and not Path("a").exists()


def test_wrappers_and_flags_are_swept_and_each_run_has_its_own_short_label(capsys):
    Path("scaling.py").write_text(SCALING)
    sweeps = ["--sweep=wrap.Scaled.by=1,2", "--sweep=action_delay=0,3", "--out=a"]
    assert main([*RUN, *sweeps]) == 1 and "give --wrap Scaled" in capsys.readouterr().err
    sweeps += ["--wrap", "scaling.py:Scaled"]
    assert main([*RUN, "--action-delay=1", *sweeps]) == 1 and "second" in capsys.readouterr().err
    assert main([*RUN, *sweeps]) == 0
    result = envcore.compare(["a"])
    means, labels = ([run[key] for run in result["runs"]] for key in ("mean", "label"))
    assert means[2:] == [2 * one for one in means[:2]] and means[0] != means[1]
    assert labels == [f"by={by}, action_delay={delay}" for by in (1, 2) for delay in (0, 3)]
    assert result["warnings"] == [] and all(one in texts_of("a/comparison.html") for one in labels)


def test_a_run_with_no_page_loads_neither_templates_nor_plots():
    code = f"""import sys; from envcore.cli.main import main
main({RUN!r}); main(["run", "Pendulum-v1", "MountainCar-v0", "--episodes=1"])
print({{"jinja2", "matplotlib"}} & set(sys.modules))"""
    assert processes.printed_by(code).endswith("set()\n")


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_sweep_of_each_format_opens_as_a_grid(version, capsys):
    shutil.copytree(Path(__file__).parent / f"data/sweep_v{version}", "old")
    assert json.loads(Path("old/sweep.json").read_text())["format_version"] == version
    assert main(["compare", "old", "--grid", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["grid"]["values"] == [["5", "10"]]
