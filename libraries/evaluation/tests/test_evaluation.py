import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import python, run, started, wait_until
from sample_plugin import plugin

import envcore
from envcore.evaluation.intervals import mean_interval, share_interval

CARTPOLE = "CartPole-v1"
RUN = [sys.executable, "-m", "envcore", "run", CARTPOLE]


def rows_in(folder):
    return [json.loads(line) for line in (folder / "episodes.jsonl").read_text().splitlines()]


def lean(envs, action_steps):
    """Every action of a chunk depends on the whole history."""
    return lambda obs: np.stack(
        [obs[..., 2].sum(axis=1) > 0.01 * step for step in range(action_steps)], 1
    )


def by_hand(seed, obs_steps, action_steps, latency_steps):
    env, kept = gymnasium.make(CARTPOLE), obs_steps + latency_steps
    history = [env.reset(seed=seed)[0]] * kept
    while True:
        seen = np.array([history[-kept:][:obs_steps]])
        for action in lean(None, action_steps + latency_steps)(seen)[0, latency_steps:]:
            obs, _, terminated, truncated, _ = env.step(int(action))
            history.append(obs)
            if terminated or truncated:
                return len(history) - kept


@settings(max_examples=25)
@given(
    num_envs=st.integers(1, 9),
    obs_steps=st.integers(2, 4),
    action_steps=st.integers(1, 5),
    latency=st.integers(0, 3),
    seed=st.integers(0, 99),
)
def test_history_and_chunks_equal_a_loop_by_hand(num_envs, obs_steps, action_steps, latency, seed):
    steps = {"latency_steps": latency, "obs_steps": obs_steps, "action_steps": action_steps}
    rows = envcore.evaluate(
        CARTPOLE, lean, episodes=7, seed=seed, num_envs=num_envs, **steps
    ).episodes
    lengths = {one: by_hand(one, **steps) for one in range(seed, seed + 7)}
    assert rows == [
        {"seed": one, "return": n, "max_reward": 1, "length": n, "terminated": n < 500}
        for one, n in lengths.items()
    ]


@pytest.mark.parametrize("env_id", [CARTPOLE, "Pendulum-v1"])
def test_the_random_policy_depends_on_the_episodes_seed_alone(env_id):
    alone = envcore.evaluate(env_id, episodes=6, num_envs=1).episodes
    assert envcore.evaluate(env_id, episodes=4, seed=2, num_envs=3).episodes == alone[2:]
    assert len({row["return"] for row in alone}) > 3


def test_intervals():
    assert mean_interval([1, 3]) == pytest.approx([-10.7062, 14.7062], abs=1e-4)
    assert mean_interval([0, 1] * 5) == pytest.approx(
        [0.5 - 2.26216 / 6, 0.5 + 2.26216 / 6], abs=1e-4
    )
    assert share_interval([True] * 48 + [False] * 2) == pytest.approx([0.8654, 0.9890], abs=1e-4)


def failing_on_seed_3(envs, fault):
    seeds = {}

    def policy(obs):
        if 3 in seeds.values():
            return {
                "raises": lambda: 1 / 0,
                "shape": lambda: np.zeros(5),
                "nan": lambda: [[np.nan]],
            }[fault]()
        return np.zeros((1, 1))

    policy.reset = lambda rows, new: seeds.update(zip(rows, new, strict=True))
    return policy


@pytest.mark.parametrize(
    ("fault", "message"), [("raises", "ZeroDivision"), ("shape", r"\(5,\)"), ("nan", "not finite")]
)
def test_a_faulty_policy_is_reported_and_finished_episodes_stay(tmp_path, fault, message):
    with pytest.raises(envcore.PolicyError, match=f"seed 3.*{message}"):
        envcore.evaluate(
            "Pendulum-v1",
            failing_on_seed_3,
            num_envs=1,
            policy_options={"fault": fault},
            out=tmp_path,
        )
    assert [row["seed"] for row in rows_in(tmp_path)] == [0, 1, 2]


def test_the_folder_and_its_report(site):
    site.add("good", plugin("good"))
    (site.folder / "mine.py").write_text("def make(envs, note): return lambda obs: -obs")
    words = [
        "run",
        "good/Walk-v0",
        "--policy",
        "mine.py:make",
        "--policy-option",
        "note=<script>",
        "--wrap",
        "good/same",
    ]
    assert site.envcore(*words, "--episodes", 9, "--videos", 2, "--out", "run").returncode == 0
    folder = site.folder / "run"
    summary, report = (
        json.loads((folder / "summary.json").read_text()),
        (folder / "report.html").read_text(),
    )
    assert summary["metrics"]["return"]["mean"] == pytest.approx(
        np.mean([row["return"] for row in rows_in(folder)])
    )
    assert (summary["format_version"], summary["versions"]["plug_good"]) == (4, "0.3")
    worst = sorted(rows_in(folder), key=lambda row: row["return"])[:2]
    filmed = {f"seed-{seed}.mp4" for seed in (0, 1, *(row["seed"] for row in worst))}
    assert {path.name for path in folder.glob("*.mp4")} == filmed and len(filmed) > 2
    assert report.count("<video") == len(filmed)
    assert "&lt;script&gt;" in report and "<script" not in report and "http" not in report
    assert "<svg" in report and "data:video/mp4" in report


def test_other_settings_and_foreign_folders_are_refused(tmp_path):
    envcore.evaluate(CARTPOLE, episodes=3, out=tmp_path / "run")
    before = rows_in(tmp_path / "run")
    for changes in ({"seed": 1}, {"options": {"max_episode_steps": 5}}, {"episodes": 2}):
        with pytest.raises(envcore.DataError, match="different settings"):
            envcore.evaluate(CARTPOLE, **{"episodes": 3, **changes}, out=tmp_path / "run")
    with pytest.raises(envcore.OutputError, match="not a run's"):
        envcore.evaluate(CARTPOLE, out=tmp_path)
    assert rows_in(tmp_path / "run") == before


def test_stored_run_of_version_1_goes_on_past_a_torn_line(tmp_path):
    folder = Path(shutil.copytree(Path(__file__).parent / "data/run_v1", tmp_path / "run"))
    stored = rows_in(folder)
    with (folder / "episodes.jsonl").open("a") as log:
        log.write('{"seed": 3, "ret')
    result = envcore.evaluate(CARTPOLE, episodes=5, out=folder)
    assert (
        rows_in(folder)
        == result.episodes
        == [*stored, *envcore.evaluate(CARTPOLE, episodes=2, seed=3).episodes]
    )


@pytest.mark.slow
@pytest.mark.posix
def test_a_run_goes_on_after_ctrl_c_a_kill_and_a_full_disk(tmp_path):
    command, log = [*RUN, "--episodes", "3000", "--out", tmp_path], tmp_path / "episodes.jsonl"
    limited = (
        "import os, resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)); "
        f"os.execv({sys.executable!r}, sys.argv[1:])"
    )
    full = python("-c", limited, *command, exits=1)
    assert (
        "Cannot write" in full.stderr
        and "Traceback" not in full.stderr
        and len(rows_in(tmp_path)) > 20
    )
    for ending, code in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
        size = log.stat().st_size + 2000
        with started(*command, stderr=subprocess.DEVNULL) as child:
            wait_until(lambda size=size: log.stat().st_size >= size)
            child.send_signal(ending)
            assert child.wait(30) == code
    kept = len(log.read_text().splitlines())
    run(*command)
    assert kept < 3000 and rows_in(tmp_path) == envcore.evaluate(CARTPOLE, episodes=3000).episodes
