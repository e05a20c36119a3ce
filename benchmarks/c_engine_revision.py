"""The C engine against another revision and EnvPool: 64 envs, one thread, 1,000 random steps.

Each contestant has a process, and they take turns. The first step is from Python's start, with an
empty cache. All is timed by the clock, and a ratio above 1 is in favour of this checkout.
"""

import contextlib
import tempfile
import time

import numpy as np
from measuring import in_new_process, rates, report_ratio
from revisions import asking, worker

G1 = "G1JoystickFlatTerrain"
TARGETS = {
    "CartpoleBalance": 1.5,
    "CheetahRun": 1.3,
    "HumanoidRun": 1.1,
    "Go1JoystickFlatTerrain": 1,
    G1: 1,
}
FIRST_STEP = f"""
import envcore, os
envs = envcore.make_vec("playground/{G1}-v0", 64, impl="mujoco")
envs.reset(seed=0); envs.step(envs.action_space.sample())
print(0, flush=True); os._exit(0)"""


def first_step(variables: dict[str, str]) -> float:
    with tempfile.TemporaryDirectory() as empty:
        began = time.perf_counter()
        in_new_process(FIRST_STEP, ENVCORE_CACHE=empty, **variables)
        return time.perf_counter() - began


def main(theirs: dict[str, str]) -> None:
    slow, fast = np.median([(first_step(theirs), first_step({})) for _ in range(3)], axis=0)
    report_ratio("G1's first step, its time against ours", slow, fast, 1.5, "s")
    with contextlib.ExitStack() as stack:
        ours, other, pool = (stack.enter_context(worker(own)) for own in ({}, theirs, {}))
        for name, target in TARGETS.items():
            contestants = {
                "ours": asking(ours, f"c_engine {name}"),
                "other": asking(other, f"c_engine {name}"),
                "EnvPool": asking(pool, f"envpool {name}"),
            }
            rates(contestants, 1)
            found = rates(contestants, 40, pooled=True)
            report_ratio(name, found["ours"], found["other"], target)
            report_ratio(f"{name} against EnvPool", found["ours"], found["EnvPool"])
