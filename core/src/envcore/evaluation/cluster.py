"""Runs episodes as Ray tasks. Ray retries a task whose worker dies; its rows count only once."""

import contextlib
import logging
import math
import os
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from envcore._host.registry import install_hint
from envcore.errors import (
    ClusterError,
    EnvcoreError,
    OptionError,
    SetupError,
    WaitTimeoutError,
    summarize,
)
from envcore.evaluation.generators import seeded_generators
from envcore.evaluation.loading import load_factory
from envcore.evaluation.rollout import Ended, Rollout
from envcore.evaluation.settings import Settings
from envcore.evaluation.user_files import each_file_once

CONNECT_SECONDS = 10
JOIN_SECONDS = 60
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
    with connected(address, workers) as ray:
        workers = workers or max(int(ray.cluster_resources().get("CPU", 1)), 1)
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
        except ray.exceptions.RayError as error:
            raise ClusterError(
                f"A Ray task failed for good: {summarize(error)[-600:]} Every node needs envcore, "
                "its plugins and the policy."
            ) from error
        finally:
            for leftover in running:
                ray.cancel(leftover, force=True)


def _run_task(
    settings: Settings, seeds: Sequence[int], num_envs: int, folder: Path
) -> tuple[list[Ended], EnvcoreError | None]:
    """An error comes back as a value, together with the episodes that ended before it."""
    if folder.is_dir():
        os.chdir(folder)
    parts: list[Ended] = []
    try:
        with seeded_generators(settings.seed), each_file_once():
            factory = load_factory(settings.policy)
            with Rollout(settings, factory, num_envs, first_seed=seeds[0]) as rollout:
                for ended in rollout.run(seeds):
                    parts.append(ended)
    except EnvcoreError as error:
        return parts, error
    return parts, None


@contextlib.contextmanager
def connected(address: str, workers: int | None) -> Iterator[Any]:
    if (
        address not in ("local", "auto")
        and not getattr(sys.modules.get("ray"), "is_initialized", bool)()
    ):
        _require_listener(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise SetupError(f"Running on Ray needs the ray package. {install_hint('ray')}") from error
    if ray.is_initialized():  # the caller's own session, which is theirs to end
        yield ray
        return
    if address == "local":
        ray.init("local", num_cpus=workers, include_dashboard=False, logging_level=logging.ERROR)
    else:
        _join(ray, address)
    try:
        yield ray
    finally:
        ray.shutdown()


def _require_listener(address: str) -> None:
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise OptionError(f"A Ray address is local, auto or host:port, not {address!r}.")
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except OSError as error:
        raise WaitTimeoutError(
            f"Cannot reach Ray at {address} ({error}). Start it there with `ray start --head`, or "
            "use --ray local."
        ) from error


def _join(ray: Any, address: str) -> None:
    """In a thread, because `ray.init` has no timeout and retries for many minutes."""
    errors: list[Exception] = []

    def join() -> None:
        try:
            ray.init(address, logging_level=logging.ERROR)
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=join, daemon=True)
    thread.start()
    thread.join(JOIN_SECONDS)
    if thread.is_alive():
        raise WaitTimeoutError(
            f"Ray at {address} did not answer within {JOIN_SECONDS} s. Check the address."
        )
    if errors:
        raise ClusterError(f"Cannot join Ray at {address}: {summarize(errors[0])}") from errors[0]
