"""What every suite shares: a row of the table, and timing side by side."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    case: str
    ours: str
    peer: str = ""  # its name and its figure
    ratio: str = ""


def cpu_times(
    *jobs: Callable[[], object], rounds: int = 21, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """Each job's median seconds. They take turns, so that the machine's moods reach all alike, after one warm-up."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, record in zip(jobs, seconds):
            start = clock()
            job()
            record.append(clock() - start)
    return [statistics.median(record[1:]) for record in seconds]
