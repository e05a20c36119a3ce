"""Push-T against another revision, on one thread. Each has a process, and they take turns.

Steps are the first 48 actions of each demonstration, with its reset to the stored first state.
The first step is of `PushTImage-v0` with an empty cache, and is CPU time from Python's start.
A ratio above 1 is in favour of this checkout. The figures are printed, and go on no page.
"""

import io
import os
import resource
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measuring import in_new_process, rates, report, report_ratio

HERE = Path(__file__).parent
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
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


def checkout(revision: str, folder: Path) -> dict[str, str]:
    """The variables with which Python imports that revision."""
    command = ["git", "-C", HERE.parent, "archive", revision, "core", "plugins"]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=60).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    sources = [folder / "core/src", *folder.glob("plugins/*/src")]
    return {"PYTHONPATH": os.pathsep.join(map(str, sources))}


def worker(variables: dict[str, str]) -> subprocess.Popen[str]:
    command, env = [sys.executable, HERE / "workloads.py"], os.environ | ONE_THREAD | variables
    return subprocess.Popen(
        command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def asking(process: subprocess.Popen[str], workload: str) -> Callable[[], float]:
    def ask() -> float:
        print(workload, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return ask


def first_step(variables: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as empty:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        in_new_process(FIRST_STEP, NUMBA_CACHE_DIR=empty, **variables)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(revision: str, theirs: dict[str, str]) -> None:
    report("The other revision", f"`{revision}`")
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


if __name__ == "__main__":
    (chosen,) = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        main(chosen, checkout(chosen, Path(scratch)))
