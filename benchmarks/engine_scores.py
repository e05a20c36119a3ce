"""Playground's own trained policies on each engine, from seed 0, with default options.

The interval is `envcore.compare`'s, paired by seed. It needs `ENVCORE_REFERENCE`.
"""

import os
import tempfile
from pathlib import Path

from measuring import report
from onnx.reference import ReferenceEvaluator

import envcore

POLICIES = Path(os.environ["ENVCORE_REFERENCE"], "playground_policies")
ENGINES = {"MJX": "jax", "the C engine": "mujoco"}


def network(envs, file: Path):
    evaluator = ReferenceEvaluator(str(file))
    return lambda obs: evaluator.run(None, {"obs": obs["state"]})[0]


def on_both_engines(robot: str, episodes: int, folder: Path) -> None:
    for engine, impl in ENGINES.items():
        rows = envcore.evaluate(
            f"playground/{robot}JoystickFlatTerrain-v0",
            network,
            policy_options={"file": POLICIES / f"{robot.lower()}_policy.onnx"},
            episodes=episodes,
            num_envs=episodes,
            options={"impl": impl},
            out=folder / impl,
        ).episodes
        mean, early = (
            sum(row["return"] for row in rows) / episodes,
            sum(row["length"] < 1000 for row in rows),
        )
        report(f"{robot} on {engine}", f"return {mean:.2f}; {early} of {episodes} ended early")
    found = envcore.compare([folder / impl for impl in ENGINES.values()], "return")["comparisons"][
        0
    ]
    low, high = found["ci95"]
    text = f"{found['difference']:+.2f} ({low:+.2f} to {high:+.2f}), p = {found['p_value']:.3f}"
    report(f"{robot}, the C engine less MJX", text)


if __name__ == "__main__":
    for name, count in (("Go1", 16), ("G1", 48)):
        with tempfile.TemporaryDirectory() as scratch:
            on_both_engines(name, count, Path(scratch))
