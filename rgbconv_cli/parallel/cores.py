"""How many cores this process may use."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from math import ceil

_MEMBERSHIPS = "/proc/self/cgroup"
_CGROUPS = "/sys/fs/cgroup"


def usable_cores() -> int:
    """Count the cores that this process may run on, within the quota of its container."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _quota(_MEMBERSHIPS, _CGROUPS))


@cache
def _quota(memberships: str, root: str) -> int:
    """Read how many cores' time Linux's control groups allow this process.

    A container sees all the cores of its host, but may use only a part of their time.
    """
    cores = sys.maxsize
    for folder in _cpu_groups(memberships, root):
        # A quota is a time in each period. Version 2 has both numbers in one file, and version 1
        # has a file for each. "max" and -1 mean that there is no quota.
        names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        numbers = " ".join(_read(f"{folder}/{name}") for name in names).split()
        if len(numbers) == 2 and numbers[0].isdigit():
            allowed_time, period = map(int, numbers)
            cores = min(cores, ceil(allowed_time / period))
    return cores


def _cpu_groups(memberships: str, root: str) -> Iterator[str]:
    """List the folders of this process's control groups and their parents. All quotas apply."""
    for line in _read(memberships).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            parts = path.split("/")
            for depth in range(len(parts)):
                yield "/".join([root, controllers, *parts[: depth + 1]])


def _read(path: str) -> str:
    """Read a file's text. A file that cannot be read counts as empty."""
    try:
        with open(path, errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""
