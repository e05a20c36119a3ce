"""Runs episodes as Ray tasks. Ray retries a task whose worker dies; its rows count only once."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from envcore.errors import EnvcoreError, WaitTimeoutError
from envcore.evaluation.running.generators import seeded_generators
from envcore.evaluation.running.loading import open_policy
from envcore.evaluation.running.rollout import Ended, Rollout
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.user_files import each_file_once
from envcore.toolkit.cluster import connected, reporting_failures, worker_count

_RETRIES = 5
_MOST_BATCHES_PER_TASK = 8  # a kill loses the tasks under way, so they stay short
_TASKS_PER_WORKER = 4


def run_on_ray(
    settings: Settings,
    seeds: Sequence[int],
    num_envs: int,
    address: str,
    workers: int | None,
    timeout: float,
) -> Iterator[Ended]:
    """Share seeds among Ray tasks, and yield their episodes as the tasks end."""
    with connected(address, workers) as ray, reporting_failures(ray):
        workers = worker_count(ray, workers)
        num_envs = min(num_envs, math.ceil(len(seeds) / workers))
        batches = len(seeds) // (num_envs * workers * _TASKS_PER_WORKER)
        size = num_envs * min(max(batches, 1), _MOST_BATCHES_PER_TASK)
        waiting = [seeds[start : start + size] for start in range(0, len(seeds), size)][::-1]
        at_once = min(workers, len(waiting))
        task = ray.remote(max_retries=_RETRIES)(_run_task)
        running: list[Any] = []
        try:
            while waiting or running:
                while waiting and len(running) < workers:
                    running.append(task.remote(settings, waiting.pop(), num_envs, Path.cwd()))
                done, running = ray.wait(running, timeout=timeout)
                if not done:
                    raise WaitTimeoutError(
                        f"No Ray task ended within {timeout:g} s. Check that the cluster has free "
                        "CPUs, or raise ray_timeout."
                    )
                parts, error = ray.get(done[0], timeout=timeout)
                for ended in parts:
                    yield ended._replace(seconds=ended.seconds / at_once)
                if error:
                    raise error
        finally:
            for leftover in running:
                ray.cancel(leftover, force=True)


def _run_task(
    settings: Settings, seeds: Sequence[int], num_envs: int, folder: Path
) -> tuple[list[Ended], EnvcoreError | None]:
    """Play some episodes on a worker. Return those that ended, and the error if there was one."""
    if folder.is_dir():
        os.chdir(folder)
    parts: list[Ended] = []
    try:
        with (
            seeded_generators(settings.seed),
            each_file_once(),
            open_policy(settings.policy) as factory,
            Rollout(settings, factory, num_envs, first_seed=seeds[0]) as rollout,
        ):
            for ended in rollout.run(seeds):
                parts.append(ended)
    except EnvcoreError as error:
        return parts, error
    return parts, None
