"""One run of each, with its defaults. Push-T is scored from seed 100000, once it is compiled."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measuring import demos_path, report

import envcore

EXAMPLES = Path(__file__).parent.parent / "examples"


def example(name: str, *words: str) -> tuple[list[str], str]:
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, EXAMPLES / name, *words],
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=3600,
    )
    return done.stdout.splitlines(), f"in {time.perf_counter() - began:.0f} s"


def on_protocol(env_id: str, policy: str, **settings: Any) -> str:
    began = time.perf_counter()
    result = envcore.evaluate(
        env_id, policy, episodes=50, seed=100_000, options={"legacy": True}, **settings
    )
    best, solved = (
        result.summary["metrics"]["max_reward"]["mean"],
        sum(row["success"] for row in result.episodes),
    )
    return (
        f"mean best reward {best:.3f}, {solved} of 50 solved, scored in "
        f"{time.perf_counter() - began:.0f} s"
    )


def main(folder: str) -> None:
    envcore.evaluate("pusht/PushT-v0", "envcore_pusht:planner", episodes=1)  # to compile it
    report("The planner", on_protocol("pusht/PushT-v0", "envcore_pusht:planner"), "0.99, 48, 180 s")
    weights = f"{folder}/cloner.npz"
    _, took = example("behavior_cloning.py", demos_path(), f"--weights={weights}")
    cloner = {"obs_steps": 2, "action_steps": 4, "policy_options": {"weights": weights}}
    report(
        "`behavior_cloning.py`",
        on_protocol("pusht/PushTKeypoints-v0", f"{EXAMPLES}/behavior_cloning.py:policy", **cloner)
        + f"; trained {took}",
    )
    lines, took = example("sb3_ppo.py")
    report("`sb3_ppo.py`, on Push-T's state", f"{lines[-1]}; {lines[-2]}; {took}")
    lines, took = example("pusht_ppo.py")
    report("`pusht_ppo.py`, with relative actions", f"{lines[-2]}; {lines[-1]}; {took}")
    lines, took = example("evolve_pendulum.py", f"--gif={folder}/pendulum.gif")
    report("`evolve_pendulum.py`", f"{lines[-1].partition(';')[0]}, {took}", "1000")
    lines, took = example("td3_cartpole.py")
    report("`td3_cartpole.py`", f"{lines[-1]}, {took}", "above 900")
    _, took = example("metaworld_sac.py", f"--out={folder}/sac.zip")
    given = {"options": {"goals": "MT10", "one_hot": True}, "episodes": 50}
    trusting = {"trust": True, "vecnormalize": False}
    suite = envcore.evaluate_suite(
        "metaworld/@MT10", f"{folder}/sac.zip", policy_options=trusting, **given
    )
    rate = suite.overall["mean"]
    report("`metaworld_sac.py`", f"{rate:.1%} success on MT10, 50 goals each; trained {took}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
