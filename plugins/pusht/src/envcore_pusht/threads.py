"""Shares a batch among threads. Kernels release the GIL, and each env is touched by one thread."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise

MOST_THREADS = 1024

_pool: ThreadPoolExecutor


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(MOST_THREADS, "pusht")  # threads start on demand


_new_pool()
if hasattr(os, "register_at_fork"):
    # A forked child has none of its parent's threads, and would wait for them for ever.
    os.register_at_fork(after_in_child=_new_pool)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def share(work: Callable[[slice], None], count: int, threads: int, least_each: int) -> None:
    """Run `work` over slices of `range(count)`, none so short that waking a thread costs more."""
    parts = min(threads, count // least_each)
    if parts <= 1:
        work(slice(None))
        return
    own, *others = (
        slice(a * count // parts, b * count // parts) for a, b in pairwise(range(parts + 1))
    )
    futures = []
    try:
        for part in others:
            try:
                futures.append(_pool.submit(work, part))
            except RuntimeError:  # the main thread has exited, and Python has shut the pool down
                work(part)
        work(own)
    finally:
        wait(futures)  # kernels are bounded, and must not outlive this call
    for future in futures:
        future.result()
