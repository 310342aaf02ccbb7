"""The process that writes a log: what tells ranks from repeated runs, and workers from scripts."""

import os
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from gflowstate.logger.records import Record

RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", "LOCAL_RANK")
FORKED_WITHOUT_EXEC = 0x40
_IMPORTED_BY = os.getpid()


def described() -> Record:
    rank = next(filter(None, map(os.environ.get, RANK_VARIABLES)), None)
    return {"pid": os.getpid(), "launched": _launched(), "rank": rank}


def is_worker() -> bool:
    """Whether this process may end without running exit handlers, as forks and pools do."""
    multiprocessing = sys.modules.get("multiprocessing")
    is_child = multiprocessing and multiprocessing.parent_process()
    return bool(os.getpid() != _IMPORTED_BY or is_child or _was_forked_before_import())


@cache
def _was_forked_before_import() -> bool:
    return bool((_status(6) or 0) & FORKED_WITHOUT_EXEC)


def _launched() -> float | None:
    if sys.platform == "linux" and (ticks := _status(19)) is not None:
        # A tick is added, so that it never seems to precede the end of the script before it.
        age = time.clock_gettime(time.CLOCK_BOOTTIME) - (ticks + 1) / os.sysconf("SC_CLK_TCK")
        return round(time.time() - age, 3)
    return None


def _status(field: int) -> int | None:
    """Of Linux's record of this process, counted from after its name."""
    with suppress(OSError):
        return int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[field])
    return None
