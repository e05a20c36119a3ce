"""`envcore.compare` on suites: its cost, and how often the overall interval and test are right.

The cost is of two suites with 10 episodes a task, and is the least of three tries. Each simulated
setting has 600 trials, and the worst is shown of: 3 and 50 tasks; 10 and 50 episodes; and seeds
that account for 0, 50 and 95% of the luck of every task. Skewed returns are log-normal.
With independent starts, it is the worst of 10 and 40 tasks of 50 episodes, at rates from 70 to
99.5%, in 4,000 trials.
"""

import itertools
import json
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
from measuring import report

import envcore

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from simulated_suites import HIGH_RATES, KINDS, shares

rng = np.random.default_rng(0)


def stored_suite(folder: Path, tasks: int) -> Path:
    names = {f"Task{index}-v0": str(index) for index in range(tasks)}
    for run in (folder / name for name in names.values()):
        run.mkdir(parents=True)
        (run / "settings.json").write_text('{"format_version": 2}')
        (run / "summary.json").write_text("{}")
        rows = [
            {"seed": seed, "return": rng.normal(), "max_reward": 1.0, "length": 9}
            for seed in range(10)
        ]
        (run / "episodes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    listing = {"format_version": 1, "episodes": 10, "tasks": names, "groups": {}}
    (folder / "suite.json").write_text(json.dumps(listing))
    return folder


def seconds_for(tasks: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        suites = [stored_suite(Path(folder, name), tasks) for name in "ab"]
        return min(timeit.repeat(lambda: envcore.compare(suites), number=1, repeat=3))


if __name__ == "__main__":
    few, many = seconds_for(50), seconds_for(500)
    report("Time at 500 tasks, against 50", f"{many / few:.1f} times ({many:.2f} s)", "at most 12")
    for kind in KINDS:
        settings = itertools.product((3, 50), (10, 50), (0, 0.5, 0.95))
        mean, difference, alarms = np.transpose([shares(kind, *one, 600) for one in settings])
        figures = f"{mean.min():.1%}, {difference.min():.1%}, {alarms.max():.1%}"
        report(
            f"{kind}: coverage of the mean, of the difference; false alarms", figures, "92, 92, 7%"
        )
    settings = itertools.product(HIGH_RATES, (10, 40))
    mean, difference, alarms = np.transpose([shares(*one, 50, 0, 4000, True) for one in settings])
    figures = f"{mean.min():.1%}, {difference.min():.1%}, {alarms.max():.1%}"
    report("The same with independent starts", figures, "92, 92, 7%")
