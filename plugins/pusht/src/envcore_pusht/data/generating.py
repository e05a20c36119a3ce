"""The planner's episodes, made here or on Ray, in the order of their seeds."""

import contextlib
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from envcore.toolkit.aliases import OptionMap
from envcore.toolkit.cluster import connected, reporting_failures, worker_count
from envcore_pusht.data.collecting import episode_rows
from envcore_pusht.planning import solve
from envcore_pusht.task.array_types import Array

Made = tuple[dict[str, Array], bool]  # an episode's rows, and whether it succeeded

_RETRIES = 5
_EPISODE_SECONDS = 3600


def planned_episode(
    seed: int, max_speed: float | None, settings: OptionMap, picture_shape: Sequence[int]
) -> Made:
    """Plan the episode of one seed. Return its rows, and whether it succeeded."""
    actions, success = solve(seed, max_speed, **settings)
    return episode_rows(seed, actions, settings, picture_shape), success


def planned_episodes(
    seeds: range, arguments: Sequence[Any], address: str | None, workers: int | None
) -> Iterator[Made]:
    """Yield `planned_episode(seed, *arguments)` for each seed, on Ray if there is an address."""
    if address is None or not seeds:
        yield from (planned_episode(seed, *arguments) for seed in seeds)
        return
    with (
        connected(address, workers) as ray,
        reporting_failures(ray),
        contextlib.ExitStack() as stack,
    ):
        task, running = ray.remote(max_retries=_RETRIES)(planned_episode), deque[Any]()
        stack.callback(lambda: [ray.cancel(one, force=True) for one in running])
        waiting, most = deque(seeds), worker_count(ray, workers)
        while waiting or running:
            while waiting and len(running) < most:
                running.append(task.remote(waiting.popleft(), *arguments))
            yield ray.get(running.popleft(), timeout=_EPISODE_SECONDS)
