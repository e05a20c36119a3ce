"""Robots against the release 42b36f5, which has the same meshes through `ENVCORE_MENAGERIE`.

Each has a process, and they take turns, with default options and both cores, timed by the clock.
The release is told `impl="mujoco"`, and draws with OSMesa. From state it has no meshes, and 64 envs
on one thread. A first step is from Python's start, and is the median of three.
"""

import contextlib
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import in_new_process, rates, report, report_ratio
from revisions import asking, checkout, worker

from envcore_playground.menagerie import installed_copies

RELEASE = "42b36f5"
GO1, G1, ALOHA = "Go1JoystickFlatTerrain", "G1JoystickFlatTerrain", "AlohaHandOver"
FIRST_STEP = """
import envcore, os
envs = envcore.make_vec("playground/{}-v0", 16, impl="mujoco")
envs.reset(seed=0); envs.step(envs.action_space.sample())
print(0, flush=True); os._exit(0)"""
FIRST_PURE_STEP = """
import envcore, jax, os
env = envcore.make_jax("playground/{}-v0", impl="mujoco")
state = jax.jit(env.reset)(jax.random.key(0))
jax.block_until_ready(jax.jit(env.step)(state, jax.numpy.zeros(env.action_size)))
print(0, flush=True); os._exit(0)"""


def taking_turns(ours, theirs, workload: str, rounds: int) -> tuple[float, float]:
    contestants = {"ours": asking(ours, workload), "theirs": asking(theirs, workload)}
    rates(contestants, 1)
    found = rates(contestants, rounds, pooled=True)
    return found["ours"], found["theirs"]


def pictures(release: dict[str, str]) -> None:
    with worker({}) as ours, worker(release) as theirs:
        for name in (GO1, G1, ALOHA):
            found = taking_turns(ours, theirs, f"pixels {name}", 5)
            report_ratio(f"{name} from 64 px pixels, 16 envs", *found, 8)
        found = taking_turns(ours, theirs, f"film {GO1}", 3)
        report_ratio(f"{GO1}'s `render()`", *found, 3, "frames/s")
        step, memory = asking(ours, f"pixels {GO1}"), asking(ours, "memory")
        before, steps = memory(), 0
        while steps < 10_000:
            steps += step()
        sizes = f"{before:.0f} and {memory():.0f} MB"
        report(f"{GO1}: memory before and after 10,000 env steps from pixels", sizes, "flat")


def from_state(release: dict[str, str]) -> None:
    with worker({}) as ours, worker(release) as theirs:
        for name in ("CartpoleBalance", "CheetahRun", GO1, G1, ALOHA, "LeapCubeReorient"):
            found = taking_turns(ours, theirs, f"c_engine {name}", 20)
            report_ratio(f"{name} from state", *found, 1)


def first_steps(code: str, variables: dict[str, str], processes: int) -> list[float]:
    """The seconds to the first step in some processes, which share a cache that starts empty."""
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(processes):
            began = time.perf_counter()
            in_new_process(code, ENVCORE_CACHE=cache, **variables)
            seconds.append(time.perf_counter() - began)
    return seconds


def starts(release: dict[str, str]) -> None:
    for name in (GO1, ALOHA):
        code = FIRST_STEP.format(name)
        rounds = [first_steps(code, release, 1) + first_steps(code, {}, 2) for _ in range(3)]
        theirs, first, second = np.median(rounds, axis=0)
        report_ratio(f"{name}'s first step, its time against ours", theirs, first, 0.83, "s")
        report_ratio(f"{name}'s first step, against a second process's", first, second, 1.5, "s")
    rounds = [first_steps(FIRST_PURE_STEP.format(GO1), {}, 2) for _ in range(3)]
    label = f"{GO1}'s first step with `make_jax`, against a second process's"
    report_ratio(label, *np.median(rounds, axis=0), round(1 / 0.6, 2), "s")


if __name__ == "__main__":
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (menagerie := scratch / "menagerie").mkdir()
        for robot in (one for copy in installed_copies() for one in copy.iterdir()):
            (menagerie / robot.name).symlink_to(robot)
        released = checkout(RELEASE, scratch / "release")
        pictures(released | {"ENVCORE_MENAGERIE": str(menagerie), "MUJOCO_GL": "osmesa"})
        from_state(released)
        starts(released)
