"""Playground with `impl="mujoco"` against EnvPool 1.2.5: 64 envs, one thread each, random actions.

Each takes 1,000 steps, so that new starts count, and is timed by the CPU time of its process.
EnvPool's HumanoidRun and CheetahRun are dm_control's tasks. Starts are from an empty cache.
"""

import tempfile
import time

import envpool
import numpy as np
from measuring import (
    in_new_process,
    peak_megabytes,
    rates,
    report,
    report_ratio,
    resident_megabytes,
)

import envcore

G1, NUM_ENVS, ROUNDS, STEPS = "G1JoystickFlatTerrain", 64, 10, 101


def ours(name: str, num_envs: int = NUM_ENVS, **options):
    envs = envcore.make_vec(f"playground/{name}-v0", num_envs, **{"impl": "mujoco", **options})
    envs.reset(seed=0)
    return envs


def stepping(envs, size: int, steps: int = STEPS):
    random = np.random.default_rng(0)

    def run() -> int:
        for action in random.uniform(-1, 1, (steps, NUM_ENVS, size)):
            envs.step(action)
        return steps * NUM_ENVS

    return run


def against_envpool(name: str, target: float) -> None:
    mine = ours(name, num_threads=1)
    theirs = envpool.make_gymnasium(f"{name}-v1", num_envs=NUM_ENVS, num_threads=1)
    theirs.reset()
    size = mine.single_action_space.shape[0]
    contestants = {"ours": stepping(mine, size), "theirs": stepping(theirs, size)}
    found = rates(contestants, ROUNDS, pooled=True, clock=time.process_time)
    report_ratio(f"{name} against EnvPool", found["ours"], found["theirs"], target)


def first_step(impl: str) -> float:
    code = f"""
import time; began = time.perf_counter()
import envcore
envs = envcore.make_vec("playground/{G1}-v0", {NUM_ENVS}, impl="{impl}")
envs.reset(seed=0); envs.step(envs.action_space.sample())
print(time.perf_counter() - began)"""
    with tempfile.TemporaryDirectory() as empty:
        return in_new_process(code, ENVCORE_CACHE=empty)[0]


def memory() -> None:
    envs, sizes = ours("CartpoleBalance", 4), []
    for steps in (10_000, 100_000):
        for _ in range(steps):
            envs.step(np.zeros((4, 1)))
        sizes.append(resident_megabytes())
    report("Memory before and after 100,000 steps", "{:.0f} and {:.0f} MB".format(*sizes), "flat")
    hands = """
import envcore
envs = envcore.make_vec(
    "playground/LeapCubeReorient-v0", 4096, impl="mujoco", use_domain_randomization=True
)
envs.reset(seed=0); envs.step(envs.action_space.sample())"""
    report(
        "Peak memory of 4,096 randomised hands", f"{peak_megabytes(hands):,.0f} MB", "under 4 GB"
    )


def mean_returns() -> None:
    found = []
    for impl in ("mujoco", "jax"):
        summary = envcore.evaluate(
            f"playground/{G1}-v0", "random", episodes=256, num_envs=NUM_ENVS, options={"impl": impl}
        ).episodes
        returns = np.array([row["return"] for row in summary])
        found.append(f"{returns.mean():.3f} ± {returns.std(ddof=1) / 16:.3f}")
    report("G1's mean return ± standard error, 256 random episodes", "{}; MJX: {}".format(*found))


if __name__ == "__main__":
    for task in (G1, "Go1JoystickFlatTerrain", "HumanoidRun"):
        against_envpool(task, 1.2)
    against_envpool("CheetahRun", 0.7)
    threads = rates({n: stepping(ours(G1, num_threads=n), 29, 30) for n in (1, 2)}, 5)
    report_ratio("G1, two threads against one", threads[2], threads[1], 1.6)
    slow, fast = first_step("jax"), first_step("mujoco")
    report_ratio("G1's first step, on MJX against this engine", slow, fast, 4, "s")
    memory()
    mean_returns()
