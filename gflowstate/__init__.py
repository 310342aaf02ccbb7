"""Visual analytics for GFlowNet training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gflowstate.adapters.torchgfn import log_trajectories
from gflowstate.environments.base import Environment
from gflowstate.errors import GFlowStateError
from gflowstate.logger.logger import Logger

if TYPE_CHECKING:
    from gflowstate.log import read_log
    from gflowstate.run import open_run

__all__ = ["Environment", "GFlowStateError", "Logger", "log_trajectories", "open_run", "read_log"]
_ON_DEMAND = {"open_run": "run", "read_log": "log"}


def __getattr__(name: str) -> Any:
    # Loaded on demand, so that a training job imports the standard library alone.
    if name in _ON_DEMAND:
        return getattr(import_module(f"{__name__}.{_ON_DEMAND[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
