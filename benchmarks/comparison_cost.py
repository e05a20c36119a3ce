"""`envcore.compare` on ten runs, and how often its 95% interval covers the truth in 1,000 trials.

A trial has 50 seeds. Push-T's are drawn from 4,000 episodes of two noisy scripted pushers.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from measuring import in_new_process, peak_megabytes, report

import envcore
from envcore.evaluation.comparing.statistics import bca_interval, grouped

TRIALS, SEEDS = 1000, 50
rng = np.random.default_rng(0)


def stored_runs(folder: Path, episodes: int) -> list[str]:
    runs = [folder / f"{episodes}-{index}" for index in range(10)]
    for run in runs:
        run.mkdir()
        (run / "settings.json").write_text('{"format_version": 2}')
        (run / "summary.json").write_text("{}")
        with (run / "episodes.jsonl").open("w") as log:
            for seed, value in enumerate(rng.normal(size=episodes)):
                row = {"seed": seed, "return": value, "max_reward": 1.0, "length": 300}
                print(json.dumps(row), file=log)
    return list(map(str, runs))


def cost() -> None:
    timed = "import envcore, time\nbegan = time.perf_counter(); envcore.compare({})\n"
    with tempfile.TemporaryDirectory() as folder:
        few, many = (timed.format(stored_runs(Path(folder), n)) for n in (25_000, 100_000))
        short, long = (
            in_new_process(f"{c}print(time.perf_counter() - began)")[0] for c in (few, many)
        )
        memory = peak_megabytes(many)
    report("Peak memory at 100,000 episodes a run", f"{memory:.0f} MB", "under 1 GB")
    report(
        "Time there, against 25,000", f"{long / short:.1f} times ({long:.1f} s)", "about 4 times"
    )


def coverage(label: str, intervals: list[Any], truth: float, target: str = "") -> None:
    low, high = np.transpose(intervals)
    report(f"Coverage: {label}", f"{np.mean((low <= truth) & (truth <= high)):.1%}", target)


def pusher(envs: Any, noise: float) -> Any:
    return lambda obs: obs[:, 2:4] + rng.normal(0, noise, (envs.num_envs, 2))


def coverages() -> None:
    normal = rng.normal(1, 1, (TRIALS, SEEDS))
    coverage("normal differences", [*map(bca_interval, normal)], 1, "92 to 97%")
    runs = (
        envcore.evaluate(
            "pusht/PushT-v0", pusher, episodes=4000, num_envs=500, policy_options={"noise": noise}
        )
        for noise in (20, 60)
    )
    first, later = (np.array([row["return"] for row in run.episodes]) for run in runs)
    drawn = rng.choice(later - first, (TRIALS, SEEDS))
    coverage("Push-T's returns", [*map(bca_interval, drawn)], (later - first).mean())
    for rates in ((0.90, 0.96), (0.98, 0.99)):
        first, later = (1.0 * (rng.random((TRIALS, SEEDS)) < rate) for rate in rates)
        label = "success rates of {} and {}".format(*rates)
        coverage(label, [*map(bca_interval, later - first)], rates[1] - rates[0])
    groups = rng.normal(0, 1, (TRIALS, 2, 3, 1)) + rng.normal(0, 1, (TRIALS, 2, 3, SEEDS))
    coverage("two groups of three runs", [grouped(*pair).interval for pair in groups], 0)


if __name__ == "__main__":
    cost()
    coverages()
