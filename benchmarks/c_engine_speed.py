"""Playground with `impl="mujoco"` against EnvPool 1.2.5: 64 envs, one thread each, random actions.

Each takes 1,000 steps, so that new starts count, and is timed by the CPU time of its process.
EnvPool's control tasks are dm_control's. The share of physics is the time inside `mujoco.batch`'s
`step` and `forward`, over those same steps. Two threads are timed by the clock.
"""

import contextlib
import time
from unittest import mock

import envpool
import numpy as np
from measuring import peak_megabytes, random_steps, rates, report, report_ratio, resident_megabytes
from mujoco.batch import Batch
from mujoco_playground._src.locomotion.go1 import joystick as go1

import envcore

G1, NUM_ENVS, ROUNDS, STEPS = "G1JoystickFlatTerrain", 64, 10, 101


def ours(name: str, num_envs: int = NUM_ENVS, **options):
    envs = envcore.make_vec(f"playground/{name}-v0", num_envs, **{"impl": "mujoco", **options})
    envs.reset(seed=0)
    return envs


@contextlib.contextmanager
def timing_the_physics():
    """Yield a list, which gets the CPU time of each call of `mujoco.batch`."""
    seconds = []

    def timed(method):
        def call(*arguments):
            began = time.thread_time()
            method(*arguments)
            seconds.append(time.thread_time() - began)

        return call

    with mock.patch.multiple(Batch, step=timed(Batch.step), forward=timed(Batch.forward)):
        yield seconds


def against_envpool(name: str, least_share: float | None = None) -> None:
    mine = ours(name, num_threads=1)
    theirs = envpool.make_gymnasium(f"{name}-v1", num_envs=NUM_ENVS, num_threads=1)
    theirs.reset()
    shape = mine.action_space.shape
    contestants = {
        "ours": random_steps(mine, shape, STEPS),
        "theirs": random_steps(theirs, shape, STEPS),
    }
    with timing_the_physics() as seconds:
        found = rates(contestants, ROUNDS, pooled=True, clock=time.process_time)
    report_ratio(f"{name} against EnvPool", found["ours"], found["theirs"], 1)
    share = sum(seconds) * found["ours"] / (ROUNDS * STEPS * NUM_ENVS)
    goal = f"at least {least_share:.0%}" if least_share else ""
    missed = ", **missed**" if share < (least_share or 0) else ""
    report(f"{name}: the share of physics in a step", f"{share:.0%}", goal + missed)


def two_threads(name: str, num_envs: int, target: float) -> None:
    batches = {count: ours(name, num_envs, num_threads=count) for count in (1, 2)}
    shape = batches[1].action_space.shape
    found = rates({count: random_steps(envs, shape, 30) for count, envs in batches.items()}, 7)
    report_ratio(f"{name}, {num_envs:,} envs, two threads against one", found[2], found[1], target)


def as_a_custom_task() -> None:
    custom = envcore.make_vec(
        "playground/Custom-v0", NUM_ENVS, task=go1.Joystick, impl="mujoco", num_threads=1
    )
    custom.reset(seed=0)
    stock, shape = ours("Go1JoystickFlatTerrain", num_threads=1), custom.action_space.shape
    found = rates(
        {"custom": random_steps(custom, shape, 20), "stock": random_steps(stock, shape, 20)}, 15
    )
    report_ratio("Go1's class as `task`, against its id", found["custom"], found["stock"], 0.95)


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


if __name__ == "__main__":
    for task in (G1, "Go1JoystickFlatTerrain", "HumanoidRun"):
        against_envpool(task, 0.8)
    for task in ("CheetahRun", "CartpoleBalance"):
        against_envpool(task)
    two_threads(G1, NUM_ENVS, 1.6)
    two_threads("CheetahRun", 1024, 1.4)
    as_a_custom_task()
    memory()
