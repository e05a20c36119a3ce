"""Does the work that each line of its input names, with only what every revision offers."""

import functools
import os
import sys
import time
from collections.abc import Callable

import gymnasium
import numpy as np
from measuring import demos_path, random_steps, resident_megabytes

import envcore
from envcore_pusht import load_demos

STATE, STEPS = "pusht/PushT-v0", 48
EPISODES = list(load_demos(demos_path()))
STARTS = np.array([episode.state[0] for episode in EPISODES], float)
ACTIONS = np.array([episode.action[:STEPS] for episode in EPISODES])


def batch(num_envs: str, obs_type: str, size: str) -> Callable[[], float]:
    envs = gymnasium.make_vec(
        STATE, int(num_envs), obs_type=obs_type, obs_size=int(size), num_threads=1
    )
    episodes = np.arange(envs.num_envs) % len(EPISODES)
    actions = np.ascontiguousarray(ACTIONS[episodes].swapaxes(0, 1))

    def run() -> float:
        envs.reset(options={"reset_to_state": STARTS[episodes]})
        for action in actions:
            envs.step(action)
        return envs.num_envs * STEPS

    return run


def single(obs_type: str) -> Callable[[], float]:
    env = gymnasium.make(STATE, obs_type=obs_type, obs_size=96)

    def run() -> float:
        for start, actions in zip(STARTS, ACTIONS, strict=True):
            env.reset(options={"reset_to_state": start})
            for action in actions:
                env.step(action)
        return len(STARTS) * STEPS

    return run


def resets(num_envs: str) -> Callable[[], float]:
    envs = gymnasium.make_vec(STATE, int(num_envs), num_threads=1)
    return lambda: sum(len(envs.reset(seed=10_000 * round_)[0]) for round_ in range(5))


def plans(episodes: str) -> Callable[[], float]:
    """Gives the score."""
    options = {"legacy": True, "num_threads": 1}
    return lambda: envcore.evaluate(
        STATE, "envcore_pusht:planner", episodes=int(episodes), seed=100_000, options=options
    ).summary["metrics"]["max_reward"]["mean"]


def c_engine(name: str) -> Callable[[], float]:
    envs = envcore.make_vec(f"playground/{name}-v0", 64, impl="mujoco", num_threads=1)
    envs.reset(seed=0)
    return random_steps(envs, envs.action_space.shape)


def pixels(name: str) -> Callable[[], float]:
    envs = envcore.make_vec(f"playground/{name}-v0", 16, impl="mujoco", obs_type="pixels")
    envs.reset(seed=0)
    return for_a_second(random_steps(envs, envs.action_space.shape, 1))


def film(name: str) -> Callable[[], float]:
    env = envcore.make(f"playground/{name}-v0", impl="mujoco", render_mode="rgb_array")
    env.reset(seed=0)
    return for_a_second(lambda: len([env.render()]))


def for_a_second(work: Callable[[], float]) -> Callable[[], float]:
    def run() -> float:
        done, end = 0.0, time.perf_counter() + 1
        while time.perf_counter() < end:
            done += work()
        return done

    return run


def memory() -> Callable[[], float]:
    return resident_megabytes


def envpool(name: str) -> Callable[[], float]:
    import envpool

    envs = envpool.make_gymnasium(f"{name}-v1", num_envs=64, num_threads=1)
    envs.reset()
    return random_steps(envs, (64, *envs.action_space.shape))


@functools.cache
def prepared(line: str) -> Callable[[], float]:
    name, *arguments = line.split()
    return globals()[name](*arguments)


if __name__ == "__main__":
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # simulators print remarks of their own
    for line in sys.stdin:
        print(prepared(line)(), file=answers, flush=True)
