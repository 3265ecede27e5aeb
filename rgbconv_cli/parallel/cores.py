"""How many cores this process may use."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from math import ceil

_MEMBERSHIPS = "/proc/self/cgroup"
_CGROUPS = "/sys/fs/cgroup"


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _quota(_MEMBERSHIPS, _CGROUPS))


@cache
def _quota(memberships: str, root: str) -> int:
    """A container sees all the host's cores, but may use only so much of their time."""
    cores = sys.maxsize
    for folder in _cpu_groups(memberships, root):
        # Version 2 has both numbers in one file. "max" and -1 stand for no quota.
        names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        numbers = " ".join(_read(f"{folder}/{name}") for name in names).split()
        if len(numbers) == 2 and numbers[0].isdigit():
            cores = min(cores, ceil(int(numbers[0]) / int(numbers[1])))
    return cores


def _cpu_groups(memberships: str, root: str) -> Iterator[str]:
    """The folders of this process's control groups and of all above them, whose quotas bind too."""
    for line in _read(memberships).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            parts = path.split("/")
            for depth in range(len(parts)):
                yield "/".join([root, controllers, *parts[: depth + 1]])


def _read(path: str) -> str:
    try:
        with open(path, errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""
