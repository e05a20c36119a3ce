"""Push-T's variations, on one thread, with targets that chase the block.

The engines are compared over 50 episodes of 100 steps, with pymunk 6.11. The planner has 50 seeds
for each shape, and 50 goals: the public demonstrations 0 to 49, from row 10 to row 35.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from measuring import demos_path, rates, report, report_ratio

import envcore
from envcore_pusht import load_demos, planner
from envcore_pusht.task.shapes import NAMES

STATE, STEPS, EPISODES = "pusht/PushT-v0", 100, 50
COLORS = [f"{thing}_color" for thing in ("agent", "block", "goal", "background")]
EVERYTHING = ["block_shape", "block_scale", "agent_radius", *COLORS]


def chase(num_envs: int, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    """The actions and the states after them, by step."""
    envs, random = envcore.make_vec(STATE, num_envs, **options), np.random.default_rng(0)
    states, actions = [envs.reset(seed=0)[0]], []
    for _ in range(STEPS):
        actions.append(states[-1][:, 2:4] + random.normal(0, 40, (num_envs, 2)))
        states.append(envs.step(actions[-1])[0])
    return np.array(actions), np.array(states[1:])


def batch(num_envs: int, obs_type: str, **options: Any) -> Callable[[], int]:
    actions, _ = chase(num_envs, **options)
    envs = envcore.make_vec(STATE, num_envs, obs_type=obs_type, num_threads=1, **options)

    def run() -> int:
        envs.reset(seed=0)
        for action in actions:
            envs.step(action)
        return num_envs * STEPS

    run()
    return run


def speed() -> None:
    for obs_type, size in (("state", 1024), ("pixels", 256)):
        varied, usual = batch(size, obs_type, vary=EVERYTHING), batch(size, obs_type)
        found = rates({"varied": varied, "usual": usual}, 5)
        label = f"Shapes, sizes and colours varied against the default, {obs_type}"
        report_ratio(label, found["varied"], found["usual"], 0.6)


def agreement(shape: str) -> str:
    actions, ours = chase(EPISODES, block_shape=shape)
    options = {"block_shape": shape, "obs_type": "environment_state_agent_pos"}
    envs = envcore.make_vec(STATE, EPISODES, engine="pymunk", **options)
    envs.reset(seed=0)
    steps = [envs.step(action) for action in actions]
    corners = np.array([step[0]["environment_state"] for step in steps])
    at_wall = (np.abs(corners - 255.5) >= 248.5).any(axis=(0, 2))
    theirs = np.array([step[4]["block_pose"][:, :2] for step in steps])
    errors = np.abs(ours[..., 2:4] - theirs).max(axis=(0, 2))[at_wall]
    return f"{(errors < 1e-6).sum()} of {len(errors)} that reach a wall stay within 10⁻⁶ px"


def solved(shape: str) -> int:
    options = {"block_shape": shape, "terminate_on_success": True}
    result = envcore.evaluate(STATE, planner, episodes=EPISODES, options=options)
    return sum(row["success"] for row in result.episodes)


def goals_reached() -> int:
    demos = load_demos(demos_path())
    states = np.array([demos[index].state[[10, 35]] for index in range(EPISODES)])
    envs = envcore.make_vec("pusht/PushTGoal-v0", EPISODES, autoreset_mode="Disabled")
    policy, reached = planner(envs), np.zeros(EPISODES, bool)
    policy.reset(np.arange(EPISODES), list(range(EPISODES)))
    envs.reset(options={"state": states[:, 0], "goal_state": states[:, 1]})
    for _ in range(STEPS):
        reached |= envs.step(policy())[2]
        policy.retire(np.flatnonzero(reached))
    return int(reached.sum())


if __name__ == "__main__":
    speed()
    for name in NAMES:
        report(f"`{name}`, the compiled engine against pymunk", agreement(name))
    for name in NAMES:
        report(f"`{name}`, the planner", f"{solved(name)} of {EPISODES} solved", "45")
    report("Goal states, the planner", f"{goals_reached()} of {EPISODES} reached", "45")
