"""What a log's header says about the process that writes it, to tell ranks from repeated runs."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from gflowstate.logger.records import Record

RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID", "LOCAL_RANK")


def described() -> Record:
    rank = next(filter(None, map(os.environ.get, RANK_VARIABLES)), None)
    return {"pid": os.getpid(), "launched": _launched(), "rank": rank}


def _launched() -> float | None:
    if sys.platform == "linux":
        with suppress(OSError):
            ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
            # A tick is added, so that it never seems to precede the end of the script before it.
            age = time.clock_gettime(time.CLOCK_BOOTTIME) - (ticks + 1) / os.sysconf("SC_CLK_TCK")
            return round(time.time() - age, 3)
    return None
