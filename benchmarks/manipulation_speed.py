"""Meta-World and ALOHA against upstream's envs in the faster of Gymnasium's sync and async batches.

Upstream runs in the simulator's own Python, and both take turns on all cores, timed by the clock.
Meta-World has 8 envs of PickPlace, or MT10 with one-hots, with random actions. ALOHA has 2 envs
that hold still, drawn in software; ours is a whole `evaluate`, but for its start. The suite is
`envcore run "metaworld/*"` with the experts, 10 episodes from seed 1000 and a folder, against one
plain loop over upstream's.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import random_steps, rates, report, report_ratio

import envcore
from envcore.toolkit.mujoco_drawing.gl import variables_for_drawing
from envcore_aloha.envs import SIMULATOR as ALOHA
from envcore_metaworld.envs import SIMULATOR as META_WORLD

UPSTREAM, MODES = Path(__file__).with_name("upstream_manipulation.py"), ("sync", "async")


@contextlib.contextmanager
def upstream(simulator, name: str, count: int, steps: int):
    """Yield a contestant for each kind of batch."""
    python, pipe = simulator.interpreter(), subprocess.PIPE
    variables = {**os.environ, **variables_for_drawing(python, simulator is ALOHA)}
    with subprocess.Popen([python, UPSTREAM], stdin=pipe, stdout=pipe, env=variables) as child:

        def contestant(mode: str):
            def run() -> float:
                child.stdin.write(f"{name} {mode} {count} {steps}\n".encode())
                child.stdin.flush()
                assert child.stdout.readline() == b"done\n"
                return count * steps

            return run

        yield {mode: contestant(mode) for mode in MODES}


def meta_world(env_id: str, peer: str, count: int, label: str) -> None:
    envs = envcore.make_vec(env_id, count)
    envs.reset(seed=0)
    with upstream(META_WORLD, peer, count, 250) as theirs, contextlib.closing(envs):
        contestants = {**theirs, "ours": random_steps(envs, (count, 4), 250)}
        rates(contestants, 1)
        found = rates(contestants, 6, pooled=True)
    report_ratio(label, found["ours"], max(map(found.get, MODES)), 1.5)


def holding_still(envs, action_steps):
    return lambda obs: np.repeat(obs["agent_pos"][:, None], action_steps, axis=1)


def aloha() -> None:
    with upstream(ALOHA, "aloha", 2, 8) as theirs:
        rates(theirs, 1)
        for steps, target in ((1, 2), (8, 15)):
            given = {"episodes": 2, "action_steps": steps, "max_steps": 1 + 32 * steps}
            ours = envcore.evaluate(
                "aloha/TransferCube-v0", holding_still, **given
            ).steps_per_second
            peer = max(rates(theirs, 2, pooled=True).values())
            report_ratio(f"ALOHA with `--action-steps {steps}`, 2 envs", ours, peer, target)


def timed(*words, **variables: str) -> tuple[float, str]:
    began, given = time.perf_counter(), {**os.environ, **variables}
    done = subprocess.run(words, env=given, stdout=subprocess.PIPE, check=True, timeout=3600)
    return time.perf_counter() - began, done.stdout.decode()


def suite() -> None:
    theirs, solved = timed(META_WORLD.interpreter(), UPSTREAM, "experts", MUJOCO_GL="disable")
    words = ["run", "metaworld/*", "--policy=envcore_metaworld:expert", "--seed=1000"]
    with tempfile.TemporaryDirectory() as folder:
        ours, table = timed(
            sys.executable, "-m", "envcore", *words, "--episodes=10", "--json", f"--out={folder}"
        )
    report_ratio("The suite of 50 tasks, a plain loop's time against ours", theirs, ours, 1, "s")
    shares = f"{json.loads(table)['runs'][0]['mean']:.1%}, and upstream {float(solved):.1%}"
    report("The experts' success in it", shares, "about 99%")


if __name__ == "__main__":
    meta_world("metaworld/PickPlace-v3", "meta_world", 8, "Meta-World from state, 8 envs")
    meta_world("metaworld/MT10-v3", "MT10", 10, "`MT10-v3`, 10 envs")
    aloha()
    suite()
