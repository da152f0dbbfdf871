"""The one worker pool. Kernels release the interpreter lock, so its threads run side by side."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise

from rtdefocus.core.errors import InputError

MAX_THREADS = 256
_pool: ThreadPoolExecutor


def _start() -> None:
    global _pool
    _pool = ThreadPoolExecutor(MAX_THREADS, "rtdefocus-pool")  # threads are made on demand


_start()
os.register_at_fork(after_in_child=_start)  # a child inherits the pool, but none of its threads


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0))


def check_threads(threads: int) -> int:
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"threads must be 1 to {MAX_THREADS}, not {threads}")
    return threads


def share(work: Callable[[int, int], object], count: int, threads: int) -> None:
    """Calls `work(start, stop)` on even parts of `range(count)`, the first on this thread, and waits for all."""
    parts = max(min(threads, count), 1)
    first, *rest = pairwise(count * part // parts for part in range(parts + 1))
    others = [_pool.submit(work, *span) for span in rest]
    try:
        work(*first)
    finally:
        if others:
            wait(others)
    for other in others:
        other.result()
