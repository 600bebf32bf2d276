"""CPU and memory limits from Linux control groups (cgroups), as set by containers."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROOT = Path("/")


@cache
def get_cpu_limit() -> float:
    """Return the cgroup CPU quota in cores, or infinity if no quota is set."""
    quotas = _read_limits(["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min((quota / period for quota, period in quotas), default=math.inf)


@cache
def get_memory_limit() -> float:
    """Return the cgroup memory limit in bytes, or infinity if no limit is set."""
    sizes = _read_limits(["memory.max"], ["memory.limit_in_bytes"])
    return min((size for (size,) in sizes), default=math.inf)


def _read_limits(*file_name_lists: list[str]) -> Iterator[list[int]]:
    """Yield the integers of each limit that is set in this process's cgroup or its ancestors.

    Each item of ``file_name_lists`` names the files that define the limit in one cgroup version.
    """
    for directory in _iterate_cgroup_directories():
        for file_names in file_name_lists:
            tokens = " ".join(_read_text_or_empty(directory / name) for name in file_names).split()
            # A cgroup without a limit contains "max" or -1.
            if tokens and all(token.isdecimal() for token in tokens):
                yield [int(token) for token in tokens]


def _iterate_cgroup_directories() -> Iterator[Path]:
    """Yield the directories of this process's CPU and memory cgroups, and of their ancestors."""
    for line in _read_text_or_empty(ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers == "" or {"cpu", "memory"} & set(controllers.split(",")):
            group = Path(path.lstrip("/"))
            for ancestor in (group, *group.parents):
                yield ROOT / "sys/fs/cgroup" / controllers / ancestor


def _read_text_or_empty(path: Path) -> str:
    try:
        return path.read_text("ascii", "surrogateescape")
    except OSError:
        return ""
