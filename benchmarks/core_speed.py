"""The cost of `import envcore`, of `render`, and of `evaluate` over a bare batch of 1,024."""

import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measuring import in_new_process, peak_megabytes, rates, report, report_ratio

import envcore

PUSHT, NUM_ENVS = "pusht/PushT-v0", 1024
IMPORT = """import time, gymnasium
began = time.perf_counter(); import envcore; print(time.perf_counter() - began)"""
PLUGIN = """import envcore
@envcore.hookimpl
def describe(): return envcore.Catalog([envcore.EnvInfo("NAME/Task-v0", "A task.")])
@envcore.hookimpl
def make_env(): pass
"""


def import_milliseconds(**variables: str) -> float:
    # With bytecode kept, as after an ordinary install.
    variables |= {"PYTHONDONTWRITEBYTECODE": ""}
    return 1000 * statistics.median(in_new_process(IMPORT, **variables)[0] for _ in range(9))


def imports() -> None:
    alone = import_milliseconds()
    report("`import envcore` after Gymnasium, with five plugins", f"{alone:.0f} ms", "under 100 ms")
    with tempfile.TemporaryDirectory() as folder:
        for name in (f"plugin{index}" for index in range(100)):
            Path(folder, f"{name}.py").write_text(PLUGIN.replace("NAME", name))
            (info := Path(folder, f"{name}-1.dist-info")).mkdir()
            (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
            (info / "entry_points.txt").write_text(f"[envcore]\n{name} = {name}\n")
        crowded = import_milliseconds(PYTHONPATH=folder)
    report("What 100 more plugins add to it", f"{crowded - alone:.0f} ms", "under 200 ms")


def rendering() -> None:
    env = envcore.make(PUSHT, render_mode="rgb_array", render_size=96)
    env.reset(seed=0)

    def frames(draw: Callable[[], object]) -> int:
        for _ in range(2000):
            draw()
        return 2000

    found = rates(
        {"own": lambda: frames(env.render), "ours": lambda: frames(lambda: envcore.render(env))}, 7
    )
    report(
        "`envcore.render` against `env.render()`, Push-T at 96 px",
        f"{found['own'] / found['ours']:.2f} times as long",
        "under 1.5 times as long",
    )


def evaluation() -> None:
    envs = envcore.make_vec(PUSHT, NUM_ENVS)
    actions = np.random.default_rng(0).uniform(0, 512, (300, NUM_ENVS, 2))
    envs.reset(seed=0)

    def bare() -> int:
        for action in (*actions, *actions, *actions):
            envs.step(action)
        return 900 * NUM_ENVS

    def evaluated() -> int:
        return 300 * len(envcore.evaluate(PUSHT, episodes=10_000, num_envs=NUM_ENVS).episodes)

    found = rates({"bare": bare, "ours": evaluated}, 3)
    report_ratio(
        "10,000 random Push-T episodes against the bare batch", found["ours"], found["bare"], 0.5
    )
    code = f"import envcore; envcore.evaluate({PUSHT!r}, episodes=%d, num_envs={NUM_ENVS})"
    few, many = (peak_megabytes(code % count) for count in (10_000, 100_000))
    report(
        "Peak memory at 10,000 and 100,000 episodes",
        f"{few:.0f} and {many:.0f} MB: {(many - few) * 2**20 / 90_000:.0f} bytes a row",
        "only the rows",
    )


if __name__ == "__main__":
    imports()
    rendering()
    evaluation()
