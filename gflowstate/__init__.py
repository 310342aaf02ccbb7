"""Visual analytics for GFlowNet training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gflowstate.adapters.torchgfn import log_trajectories
from gflowstate.environments.base import Environment
from gflowstate.errors import GFlowStateError
from gflowstate.logger.logger import Logger

if TYPE_CHECKING:
    from gflowstate import plots
    from gflowstate.experiment import Experiment, open_runs, read_logs
    from gflowstate.log import read_log
    from gflowstate.run import open_run

__all__ = [
    "Environment",
    "Experiment",
    "GFlowStateError",
    "Logger",
    "log_trajectories",
    "open_run",
    "open_runs",
    "plots",
    "read_log",
    "read_logs",
]
_ON_DEMAND = {
    "open_run": "run",
    "read_log": "log",
    "Experiment": "experiment",
    "open_runs": "experiment",
    "read_logs": "experiment",
}


def __getattr__(name: str) -> Any:
    # Loaded on demand, so that a training job imports the standard library alone.
    if name == "plots":
        return import_module(f"{__name__}.plots")
    if name in _ON_DEMAND:
        return getattr(import_module(f"{__name__}.{_ON_DEMAND[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
