"""What every suite uses. A suite prints one table row per figure."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np


def report(what: str, measured: str, target: str = "") -> None:
    print(f"| {what} | {measured} | {target} |", flush=True)


def report_ratio(
    what: str, ours: float, peer: float, target: float | None = None, unit: str = "steps/s"
) -> None:
    ratio = ours / peer
    text = f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.2f}"
    goal = "" if target is None else f"at least {target:g}x"
    if target is not None and ratio < target:
        goal += ", **missed**"
    digits = int(min(ours, peer) < 20)
    report(what, f"{text}x ({ours:,.{digits}f} against {peer:,.{digits}f} {unit})", goal)


def rates(
    contestants: Mapping[str, Callable[[], float]],
    rounds: int,
    pooled: bool = False,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, float]:
    """Work per second. Each function does some and says how much; they take turns, to share noise.

    The median of the rounds, or with `pooled` their total, for costs that come in bursts.
    """
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, work in contestants.items():
            began = clock()
            runs[name].append((work(), clock() - began))
    if pooled:
        return {name: sum(w for w, _ in own) / sum(s for _, s in own) for name, own in runs.items()}
    return {name: statistics.median(w / s for w, s in own) for name, own in runs.items()}


def random_steps(envs, shape: tuple[int, ...], steps: int = 25) -> Callable[[], float]:
    """A contestant for `rates`, which steps a batch with seeded random actions of this shape."""
    random = np.random.default_rng(0)

    def run() -> float:
        for action in random.uniform(-1, 1, (steps, *shape)):
            envs.step(action)
        return steps * shape[0]

    return run


def in_new_process(code: str, **variables: str) -> list[float]:
    """The numbers on the last line that it prints."""
    done = subprocess.run(
        [sys.executable, "-c", code],
        env={**os.environ, **variables},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=3600,
    )
    return [float(word) for word in done.stdout.splitlines()[-1].split()]


def peak_megabytes(code: str) -> float:
    probe = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    return in_new_process(f"{code}\n{probe}")[0] / 1024


def resident_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def demos_path() -> str:
    return os.environ.get("ENVCORE_PUSHT_DEMOS") or sys.exit(
        "Set ENVCORE_PUSHT_DEMOS to the public Push-T store."
    )
