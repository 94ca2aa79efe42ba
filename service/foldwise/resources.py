"""The memory and cores that this process may use: the machine's, or its container's if less."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import psutil

from foldwise.settings import MB, Settings


class Resources(NamedTuple):
    """What a server and its local workers may use together."""

    memory_bytes: int
    cores: int


def usable_resources(settings: Settings, root: Path = Path("/")) -> Resources:
    """The least of the machine's, each enclosing cgroup's (v1 or v2) and `FOLDWISE_MEMORY_MB`.

    `root` is the folder that holds `proc` and `sys`.
    """
    memory = [psutil.virtual_memory().total, (settings.memory_mb or math.inf) * MB]
    for folder in _cgroups(root, "memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            memory += _numbers(folder / name)
    affinity = getattr(os, "sched_getaffinity", None)
    cores = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    for folder in _cgroups(root, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            match [number for name in names for number in _numbers(folder / name)]:
                case [quota, period]:
                    cores.append(math.ceil(quota / period))
    return Resources(int(min(memory)), min(cores))


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup and of those above it, whose limits bind it too."""
    mounts = root / "sys/fs/cgroup"
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, own = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        # Version 2 names no controller. A container may see only its own cgroup, at the top.
        top = mounts / controller if controllers else mounts
        path = PurePosixPath(own.lstrip("/"))
        yield from (top / part for part in (path, *path.parents))


def _numbers(path: Path) -> list[int]:
    """The whole numbers in a file. No limit is written as `max` or as -1."""
    return [int(word) for word in _text(path).split() if word.isdigit()]


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text()
    return ""
