"""Fits a run's UMAP or t-SNE: `python -m gflowstate.ui.fit_umap APP_PID METHOD OUT RUN`."""

import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from gflowstate.analysis.projection import TSNE, Method
from gflowstate.queries.projections import PREFIX, name, projection
from gflowstate.run import open_run


def _end_with(app_id: int) -> None:
    """Polls, since on Windows a thread that waits on stdin deadlocks the loading of libraries."""
    with suppress(psutil.NoSuchProcess):
        app = psutil.Process(app_id)
        while app.is_running() and app.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def _report(stage: str, fraction: float) -> None:
    print("progress", stage, fraction, sep="\t", flush=True)


if __name__ == "__main__":
    app_id, neighbours, out, run = sys.argv[1:]
    threading.Thread(target=_end_with, args=[int(app_id)], daemon=True).start()
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    method: Method = TSNE if neighbours == TSNE else int(neighbours)
    _report(f"Reading features for {name(method)}", 0.0)
    snapshot = open_run(run).snapshot()
    projection(snapshot, method, _report)
    wanted = f"{PREFIX}{neighbours} "
    fitted = {kind: x for kind, x in snapshot.inherited.items() if str(kind).startswith(wanted)}
    Path(out).write_bytes(pickle.dumps(fitted))
