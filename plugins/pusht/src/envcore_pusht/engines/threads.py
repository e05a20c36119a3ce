"""Shares a batch among threads. Kernels release the GIL, and each env is touched by one thread."""

import contextlib
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from envcore_pusht.task.options import MOST_THREADS

_PIECES_PER_THREAD = 8  # so that a thread on a busy core does not hold up the rest

_pool: ThreadPoolExecutor


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(MOST_THREADS, "pusht")  # threads start on demand


_new_pool()
if hasattr(os, "register_at_fork"):
    # A forked child has none of its parent's threads, and would wait for them for ever.
    os.register_at_fork(after_in_child=_new_pool)


def share(work: Callable[[slice], None], count: int, threads: int, least_each: int) -> None:
    """Run `work` over slices of `range(count)`, none so short that waking a thread costs more."""
    threads = min(threads, count // least_each)
    if threads <= 1:
        work(slice(None))
        return
    pieces = min(threads * _PIECES_PER_THREAD, count // least_each)
    waiting = deque(slice(i * count // pieces, (i + 1) * count // pieces) for i in range(pieces))

    def take_pieces() -> None:
        while True:
            try:
                piece = waiting.popleft()
            except IndexError:
                return
            work(piece)

    futures: list[Future[None]] = []
    try:
        with contextlib.suppress(RuntimeError):  # after the main thread exits, the pool is shut
            futures.extend(_pool.submit(take_pieces) for _ in range(threads - 1))
        take_pieces()
    finally:
        wait(futures)  # kernels are bounded, and must not outlive this call
    for future in futures:
        future.result()
