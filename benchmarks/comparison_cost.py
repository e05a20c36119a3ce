"""`envcore.compare` on ten runs, and how often its intervals and p-values are right.

Coverage of success rates is exact: every outcome is enumerated, for each pair of 25 rates from 0.01
to 0.99, and the worst pair is shown. Nested runs fail on the same hard seeds. The other rows have
1,000 trials each. A run's mean is of 32 episodes drawn from 4,000 of the random policy. The walker
is simulated: it falls in one episode of seven, at any step. Push-T's differences are 50 seeds drawn
from 4,000 episodes of two noisy scripted pushers. For equal recipes, a score is a normal effect of
the run, of the seed and of the episode. The worst is shown of 10 and 50 seeds, numbers and
successes, and a run's effect of 0, 0.3 and 1 times a seed's.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from measuring import in_new_process, peak_megabytes, report

import envcore
from envcore.evaluation.comparing.statistics import grouped, paired
from envcore.evaluation.storing.summary import estimate

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from coverage_of_intervals import false_alarms, walker_returns, worst_paired_coverage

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


def random_returns(env_id: str) -> list[float]:
    return [row["return"] for row in envcore.evaluate(env_id, episodes=4000).episodes]


def run_coverages() -> None:
    returns = {
        "Push-T": random_returns("pusht/PushT-v0"),
        "CartPole": random_returns("CartPole-v1"),
        "a walker": walker_returns(),
    }
    for name, scores in returns.items():
        intervals = [estimate(one, False)["ci95"] for one in rng.choice(scores, (TRIALS, 32))]
        coverage(f"a run's mean on {name}", intervals, np.mean(scores), "at least 92%")


def coverages() -> None:
    for seeds in (10, 20, 50, 200):
        independent, nested = (worst_paired_coverage(seeds, nested) for nested in (False, True))
        figures = f"{independent:.1%} if independent, {nested:.1%} if nested"
        report(f"Coverage: success rates on {seeds} seeds", figures, "at least 92%")
    for seeds in (3, 5, 10, 50):
        normal = rng.normal(1, 1, (TRIALS, seeds))
        intervals = [paired(one, False).interval for one in normal]
        coverage(f"normal differences on {seeds} seeds", intervals, 1, "93 to 97%")
    runs = (
        envcore.evaluate(
            "pusht/PushT-v0", pusher, episodes=4000, num_envs=500, policy_options={"noise": noise}
        )
        for noise in (20, 60)
    )
    first, later = (np.array([row["return"] for row in run.episodes]) for run in runs)
    drawn = rng.choice(later - first, (TRIALS, SEEDS))
    intervals = [paired(one, False).interval for one in drawn]
    coverage("Push-T's differences", intervals, (later - first).mean())
    groups = rng.normal(0, 1, (TRIALS, 2, 3, 1)) + rng.normal(0, 1, (TRIALS, 2, 3, SEEDS))
    coverage("two groups of three runs", [grouped(*pair).interval for pair in groups], 0)


def equal_recipes() -> None:
    for runs in [(1, 1), (1, 2), (1, 3), (1, 5), (1, 10), (2, 2), (2, 10), (3, 3), (5, 5)]:
        is_one_policy = runs == (1, 1)
        worst = max(
            false_alarms(runs, seeds, between_runs, flags)
            for seeds in (10, 50)
            for between_runs in ([0] if is_one_policy else [0, 0.3, 1])
            for flags in (False, True)
        )
        label = "two runs of one policy" if is_one_policy else "{} against {} runs".format(*runs)
        report(f"p < 0.05 with no true difference: {label}", f"{worst:.1%}", "at most 7%")


if __name__ == "__main__":
    cost()
    run_coverages()
    coverages()
    equal_recipes()
