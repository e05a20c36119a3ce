"""Push-T against gym-pusht 0.1.8, on the demonstrations' actions, on one thread unless stated.

Single envs replay whole episodes, resets included. Batches replay a reset and 100 actions of each.
"""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from measuring import demos_path, in_new_process, peak_megabytes, rates, report, report_ratio

from envcore_pusht import load_demos
from envcore_pusht.data.writing import create_store
from envcore_pusht.task.starts import original_start

OURS, PEER, STEPS = "envcore:pusht/PushT-v0", "gym_pusht:gym_pusht/PushT-v0", 100
EPISODES = list(load_demos(demos_path()))
STEPPING = """
import gymnasium
envs = gymnasium.make_vec({!r}, {}, obs_type={!r}, num_threads=1)
obs = envs.reset(seed=0)
for _ in range(20):
    obs = envs.step(envs.action_space.sample())"""


def single(env_id: str, episodes: int, **options: Any) -> Callable[[], int]:
    env = gymnasium.make(env_id, **options)

    def replay(count: int) -> int:
        for episode in EPISODES[:count]:
            # The peer places a given start in the legacy order, so it needs ours for the seed.
            given = (
                {"reset_to_state": original_start(generator, episode.seed)}
                if env_id == PEER
                else None
            )
            env.reset(seed=episode.seed, options=given)
            for action in episode.action:
                env.step(action)
        return sum(map(len, EPISODES[:count]))

    generator = np.random.RandomState()
    replay(1)
    return functools.partial(replay, episodes)


def batch(num_envs: int, threads: int = 1, **options: Any) -> Callable[[], int]:
    envs = gymnasium.make_vec(OURS, num_envs, legacy=True, num_threads=threads, **options)
    seeds = np.arange(num_envs) % len(EPISODES)
    by_episode = np.array([e.action[np.arange(STEPS).clip(0, len(e) - 1)] for e in EPISODES])
    actions = np.ascontiguousarray(by_episode[seeds].swapaxes(0, 1))
    generator = np.random.RandomState()
    starts = np.array([original_start(generator, episode.seed) for episode in EPISODES])[seeds]
    envs.reset()
    envs.step(actions[0])

    def replay() -> int:
        envs.reset(options={"reset_to_state": starts})
        for action in actions:
            envs.step(action)
        return num_envs * STEPS

    return replay


def speed() -> None:
    for label, ours, theirs, episodes, size, targets in [
        ("state", "state", "state", 4, 1024, (40, 500)),
        ("96 px pixels", "pixels_agent_pos", "pixels_agent_pos", 2, 256, (40, 100)),
        ("keypoints", "keypoints", "environment_state_agent_pos", 4, 1024, (None, 400)),
    ]:
        contestants = {
            "peer": single(PEER, episodes, obs_type=theirs),
            "single": single(OURS, 20 * episodes, obs_type=ours, legacy=True),
            "batch": batch(size, obs_type=ours),
        }
        found = rates(contestants, 7)
        report_ratio(f"Push-T {label}, single env", found["single"], found["peer"], targets[0])
        report_ratio(f"Push-T {label}, {size:,} envs", found["batch"], found["peer"], targets[1])
    found = rates({"two": batch(16384, 2), "one": batch(16384)}, 9)
    report_ratio("Push-T, two threads against one, 16,384 envs", found["two"], found["one"], 1.7)


def growth() -> None:
    for label, obs_type, sizes in [
        ("state", "state", (1024, 10240)),
        ("96 px", "pixels", (256, 2560)),
    ]:
        which = "Push-T {}, {:,} and {:,} envs".format(label, *sizes)
        found = rates({str(size): batch(size, obs_type=obs_type) for size in sizes}, 3)
        report(
            f"{which}: a step per env",
            "{:.2f} and {:.2f} µs".format(*(1e6 / rate for rate in found.values())),
        )
        peaks = [peak_megabytes(STEPPING.format(OURS, size, obs_type)) for size in sizes]
        each = 1024 * (peaks[1] - peaks[0]) / (sizes[1] - sizes[0])
        report(
            f"{which}: peak memory", "{:.0f} and {:.0f} MB: {:.1f} KB per env".format(*peaks, each)
        )


def footprint() -> None:
    simulation = gymnasium.make_vec(OURS, 1).simulation
    report(
        "State per env",
        f"{simulation.scenes.itemsize + simulation.engine.bytes_per_env:,} bytes",
        "under 2 KB",
    )
    first_step = f"""
import time; began = time.perf_counter()
import gymnasium
env = gymnasium.make("{OURS}"); env.reset(seed=0); env.step([0, 0])
print(time.perf_counter() - began)"""
    report(
        "From the first import to the first step, warm cache",
        f"{np.median([in_new_process(first_step)[0] for _ in range(5)]):.2f} s",
        "within 2 s",
    )
    opening = f"import envcore_pusht; list(envcore_pusht.load_demos({demos_path()!r}))"
    report(
        "Peak memory of a process that reads the public store without images",
        f"{peak_megabytes(opening):.0f} MB",
        "under 100 MB",
    )
    with tempfile.TemporaryDirectory() as folder:
        peaks = [
            peak_megabytes(rerendering(f"{folder}/{count}", EPISODES[:4] * count))
            for count in (1, 10)
        ]
    report(
        "Peak memory of `rerender`, on a store and on one ten times as long",
        "{:.0f} and {:.0f} MB".format(*peaks),
        "no more",
    )


def rerendering(path: str, episodes: list[Any]) -> str:
    ends = np.cumsum([len(episode) for episode in episodes])
    arrays = create_store(Path(path), {"state": (5,), "action": (2,)}, {}, int(ends[-1]), len(ends))
    arrays.pop("episode_ends")[:] = ends
    for name, array in arrays.items():
        array[:] = np.concatenate([getattr(episode, name) for episode in episodes])
    return (
        "from envcore_pusht.cli import main; assert not "
        f"main(['rerender', {path!r}, {path + '.out'!r}])"
    )


if __name__ == "__main__":
    speed()
    growth()
    footprint()
