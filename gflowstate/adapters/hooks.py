"""For libraries that own the training loop, whose adapters attach themselves to it."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from gflowstate.logger import configs
from gflowstate.logger.logger import Logger


def settings_without(config: Any, *bookkeeping: str) -> dict[str, Any]:
    """Folders and host names differ between the seeds of one experiment, and would split it."""
    return {key: value for key, value in configs.plain(config).items() if key not in bookkeeping}


def flush_after(train: Callable[..., Any], log: Logger) -> Callable[..., Any]:
    """The log is whole once training returns, and stays open for more."""

    @wraps(train)
    def train_and_flush(*arguments: Any, **named: Any) -> Any:
        result = train(*arguments, **named)
        log.flush()
        return result

    return train_and_flush
