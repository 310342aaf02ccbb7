"""How much memory the local server gets."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from gflowstate.errors import InputError

MIB = 2**20
JVM_OWN = 400 * MIB
LEAST = 800 * MIB
MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")


def shares() -> tuple[int, int]:
    """Bytes of heap and page cache: a quarter of this process's memory, less the JVM's own needs."""
    limit = min([psutil.virtual_memory().total, *_cgroup_limits()])
    chosen = _chosen(limit)
    budget = (chosen or max(limit // 4, LEAST)) - JVM_OWN
    heap = max(budget * 2 // 5, min(budget * 4 // 5, 1024 * MIB))
    if chosen:
        return heap, budget - heap
    heap = min(heap, 4096 * MIB)
    return heap, min(budget - heap, 8192 * MIB)


def _chosen(limit: int) -> int | None:
    if not (text := os.environ.get("GFLOWSTATE_MEMORY")):
        return None
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *([mg])(?:i?b)?", text.strip().lower())
    size = int(float(found[1]) * {"m": MIB, "g": 1024 * MIB}[found[2]]) if found else 0
    if not LEAST <= size <= limit:
        raise InputError(
            f"GFLOWSTATE_MEMORY is {text!r}; it should be a size such as 4g, from {LEAST // MIB}m "
            f"to the {limit // MIB}m that this process may use."
        )
    return size


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's group and of the groups above it, where SLURM sets a job's."""
    for line in MEMBERSHIP.read_text("utf-8").splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mount, name = CGROUPS, "memory.max"
        elif "memory" in controllers.split(","):
            mount, name = CGROUPS / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # a group without a limit has no file, or "max"
                yield int((mount / folder / name).read_text("ascii"))
