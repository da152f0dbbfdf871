"""Refusing a job that would not fit, before the kernel ends the process for it."""

import re
from contextlib import suppress
from pathlib import Path

from rtdefocus.core.errors import InputError


def free_memory() -> int:
    """Bytes that the machine has free, or this process's control group's limit if that is less."""
    limits = [int(re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[0]) * 1024]
    with suppress(OSError, IndexError, ValueError):  # no control group, or one with no limit
        group = re.findall(r"^0::(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)[0]
        limits.append(int(Path(f"/sys/fs/cgroup{group}/memory.max").read_text()))
    return min(limits)


def require_memory(size: float, job: str, cure: str) -> None:
    if size > (free := free_memory()):
        raise InputError(f"{job} needs {size / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free: {cure}")
