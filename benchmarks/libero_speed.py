"""LIBERO against upstream's `OffScreenRenderEnv`, driven as openpi's script drives it.

Both play `libero/spatial_0-v0` with small random actions, in turns, on one core and timed by the
clock, and draw with OSMesa. A start includes its ten settling steps. An episode is a start and 220
steps, of which ours draws every fifth, as `--action-steps 5` does. Two workers share eight envs, on
two cores. Memory is the resident size of one worker that draws.
"""

import contextlib
import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from measuring import rates, report, report_ratio

import envcore
from envcore.toolkit.spares import keeping_spares

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from libero_setup import assets_folder, upstream_python

ID, CORES = "libero/spatial_0-v0", os.sched_getaffinity(0)


def play(envs, seed: int | None, steps: int) -> float:
    if seed is not None:
        envs.reset(seed=seed)
    actions = np.random.default_rng(0).uniform(-0.3, 0.3, (steps, envs.num_envs, 7))
    for step, action in enumerate(actions, 1):
        envs.step_drawing(action, np.full(envs.num_envs, step % 5 == 0))
    return max(steps, 1) * envs.num_envs


def batch(env_id: str = ID, count: int = 1, **options):
    envs = envcore.make_vec(env_id, count, max_episode_steps=-1, **options)
    play(envs, 0, 0)
    return contextlib.closing(envs)


@contextlib.contextmanager
def upstream():
    python, variables = upstream_python()
    words, pipe = (
        [python, Path(__file__).with_name("upstream_libero.py"), "spatial", "0"],
        subprocess.PIPE,
    )
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, env=os.environ | variables) as child:

        def theirs(kind: str, seed: int | None, steps: int) -> float:
            child.stdin.write(f"{kind} {'-' if seed is None else seed} {steps}\n".encode())
            child.stdin.flush()
            assert child.stdout.readline() == b"done\n"
            return max(steps, 1)

        yield theirs


def against_upstream() -> None:
    def compare(envs, kind: str, seed: int | None, steps: int, rounds: int) -> list[float]:
        ours = functools.partial(play, envs, seed, steps)
        return list(
            rates({"ours": ours, "peer": lambda: theirs(kind, seed, steps)}, rounds).values()
        )

    with upstream() as theirs:
        with batch(obs_type="state") as envs:
            theirs("state", 0, 0)
            report_ratio("A step from state", *compare(envs, "state", None, 20, 21), 1.8)
        with batch() as envs:
            theirs("pictures", None, 1)
            starts = np.multiply(compare(envs, "pictures", 1, 0, 2), 60)
            report_ratio("A start, with its settling", *starts, 5, "a minute")
            report_ratio(
                "An episode of openpi's protocol", *compare(envs, "pictures", 2, 220, 1), 4
            )


def workers(what: str, steps: int, rounds: int, **options) -> None:
    with (
        batch(count=8, num_workers=1, **options) as one,
        batch(count=8, num_workers=2, **options) as two,
    ):
        contestants = {i: functools.partial(play, e, None, steps) for i, e in enumerate((two, one))}
        report_ratio(f"Two workers against one, {what}", *rates(contestants, rounds).values(), 1.6)


def worker_megabytes() -> float:
    """Those of the largest process below this one."""
    listing = subprocess.check_output(["ps", "-eo", "pid=,ppid=,rss="], text=True, timeout=60)
    rows = [list(map(int, line.split())) for line in listing.splitlines()]
    children = {pid for pid, parent, _ in rows if parent == os.getpid()}
    return max(size for pid, parent, size in rows if {pid, parent} & children) / 1024


def memory() -> None:
    def used(env_id: str, count: int = 1) -> float:
        with batch(env_id, count, num_workers=1):
            return worker_megabytes()

    with keeping_spares():
        one, ten = used(ID), used(ID, 10)
        report(
            "Memory of ten envs in a worker, and of one",
            f"{ten:,.0f} and {one:,.0f} MB",
            "at most twice",
        )
        later = []
        for index in (0, 4):
            for suite in ("object", "goal", "10", "90"):
                used(f"libero/{suite}_{index}-v0")
            later.append(f"{used(ID):,.0f}")
        report(
            "Memory of that one after four other tasks, and eight",
            f"{' and '.join(later)} MB",
            "flat",
        )


if __name__ == "__main__":
    os.environ["ENVCORE_LIBERO_ASSETS"] = str(assets_folder())
    os.sched_setaffinity(0, [min(CORES)])
    against_upstream()
    os.sched_setaffinity(0, CORES)
    workers("from state", 3, 25, obs_type="state")
    workers("with pictures", 5, 5)
    memory()
