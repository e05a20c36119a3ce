"""Playground's own trained policies on each engine, from seed 0, with default options.

The interval is `envcore.compare`'s, paired by seed. The speed is that of `evaluate` on an ONNX
file, against the bare batch replaying the same actions. It needs `ENVCORE_REFERENCE`.
"""

import os
import tempfile
from pathlib import Path

from measuring import rates, report, report_ratio

import envcore

POLICIES = Path(os.environ["ENVCORE_REFERENCE"], "playground_policies")
ENGINES = {"MJX": "jax", "the C engine": "mujoco"}


def cost_of_scoring(count: int = 64, steps: int = 500) -> None:
    env_id, file = "playground/Go1JoystickFlatTerrain-v0", POLICIES / "go1_policy.onnx"
    envs, actions = envcore.make_vec(env_id, count, impl="mujoco"), []
    with envcore.open_policy(file) as factory:
        policy, obs = factory(envs), envs.reset(seed=0)[0]
        for _ in range(steps):
            actions.append(policy(obs))
            obs = envs.step(actions[-1])[0]

    def bare() -> int:
        envs.reset(seed=0)
        return sum(len(envs.step(action)[1]) for action in actions)

    def scoring() -> int:
        settings = {"episodes": count, "num_envs": count, "max_steps": steps}
        rows = envcore.evaluate(env_id, file, options={"impl": "mujoco"}, **settings).episodes
        return sum(row["length"] for row in rows)

    found = rates({"bare": bare, "scoring": scoring}, 3)
    report_ratio("Scoring Go1's ONNX file on 64 envs", found["scoring"], found["bare"], 0.85)


def on_both_engines(robot: str, episodes: int, folder: Path) -> None:
    for engine, impl in ENGINES.items():
        rows = envcore.evaluate(
            f"playground/{robot}JoystickFlatTerrain-v0",
            POLICIES / f"{robot.lower()}_policy.onnx",
            episodes=episodes,
            num_envs=episodes,
            options={"impl": impl},
            out=folder / impl,
        ).episodes
        mean = sum(row["return"] for row in rows) / episodes
        early = sum(row["terminated"] for row in rows)
        report(f"{robot} on {engine}", f"return {mean:.2f}; {early} of {episodes} ended early")
    runs = [folder / impl for impl in ENGINES.values()]
    (found,) = envcore.compare(runs, "return")["comparisons"]
    low, high = found["ci95"]
    text = f"{found['difference']:+.2f} ({low:+.2f} to {high:+.2f}), p = {found['p_value']:.3f}"
    report(f"{robot}, the C engine less MJX", text)


if __name__ == "__main__":
    cost_of_scoring()
    for name, count in (("Go1", 16), ("G1", 48)):
        with tempfile.TemporaryDirectory() as scratch:
            on_both_engines(name, count, Path(scratch))
