"""Visual analytics for GFlowNet training."""

from typing import TYPE_CHECKING, Any

from gflowstate.adapters.torchgfn import log_trajectories
from gflowstate.environments.base import Environment
from gflowstate.errors import GFlowStateError
from gflowstate.logger.logger import Logger

if TYPE_CHECKING:
    from gflowstate.run import open_run

__all__ = ["Environment", "GFlowStateError", "Logger", "log_trajectories", "open_run"]


def __getattr__(name: str) -> Any:
    # Loaded on demand, so that a training job imports the standard library alone.
    if name == "open_run":
        from gflowstate.run import open_run

        return open_run
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
