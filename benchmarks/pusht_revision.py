"""Push-T against another revision, on one thread. Each has a process, and they take turns.

Steps are the first 48 actions of each demonstration, with its reset to the stored first state.
The first step is of `PushTImage-v0` with an empty cache, and is CPU time from Python's start.
A ratio above 1 is in favour of this checkout.
"""

import resource
import subprocess
import tempfile
from collections.abc import Callable

import numpy as np
from measuring import in_new_process, rates, report, report_ratio
from revisions import asking, worker

CASES = {  # each is a workload and its arguments
    "State, 1,024 envs": "batch 1024 state 96",
    "State, single env": "single state",
    "96 px, 256 envs": "batch 256 pixels 96",
    "96 px, single env": "single pixels",
    "224 px, 256 envs": "batch 256 pixels 224",
    "A seeded reset of 1,024 envs": "resets 1024",
}
FIRST_STEP = """
import gymnasium
env = gymnasium.make("envcore:pusht/PushTImage-v0")
env.reset(seed=0); env.step([0, 0]); print(0)"""


def first_step(variables: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as empty:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        in_new_process(FIRST_STEP, NUMBA_CACHE_DIR=empty, **variables)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(theirs: dict[str, str]) -> None:
    slow, fast = np.median([(first_step(theirs), first_step({})) for _ in range(3)], axis=0)
    report_ratio("The first step, its time against ours", slow, fast, None, "s")
    with worker({}) as ours, worker(theirs) as other:
        for label, workload in CASES.items():
            contestants = {"ours": asking(ours, workload), "other": asking(other, workload)}
            rates(contestants, 1)
            found = rates(contestants, 9)
            unit = "resets/s" if "reset" in label else "steps/s"
            report_ratio(label, found["ours"], found["other"], None, unit)
        scores = {}

        def planning(name: str, process: subprocess.Popen[str]) -> Callable[[], int]:
            asking(process, "plans 1")()
            return lambda: scores.update({name: asking(process, "plans 50")()}) or 1

        found = rates({"ours": planning("ours", ours), "other": planning("other", other)}, 1)
    label = "The planner's 50 test episodes, its time against ours"
    report_ratio(label, 1 / found["other"], 1 / found["ours"], None, "s")
    report("Their mean best reward", "{ours:.4f} against {other:.4f}".format(**scores), "no worse")
