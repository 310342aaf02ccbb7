"""Fits and stores a run's UMAP projection: `python -m gflowstate.ui.fit_umap NEIGHBOURS RUN`."""

import os
import sys
import threading

import psutil

from gflowstate.queries.projections import projection
from gflowstate.run import open_run


def _end_with_the_app() -> None:
    while os.read(0, 1):  # the pipe closes when the app ends, however it ends
        pass
    os._exit(1)


def _report(stage: str, fraction: float) -> None:
    print("progress", stage, fraction, sep="\t", flush=True)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_app, daemon=True).start()
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    _report("Reading features for UMAP", 0.0)
    projection(open_run(sys.argv[2]).snapshot(), int(sys.argv[1]), _report)
