"""What every adapter needs. No library is imported: whoever calls an adapter has done so."""

import logging
import math
import os
import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from weakref import WeakSet

from gflowstate.logger.logger import Logger
from gflowstate.logger.records import FieldError, Record, settings, whole_number

Destination = Logger | str | os.PathLike[str]
SAME_POLICY = 1e-3
"""Log-probabilities from sampling that are this close to the policy's own show no exploration."""

_described: WeakSet[Logger] = WeakSet()
_folders: dict[str, tuple[Logger, int]] = {}


def due(iteration: Any, every: Any) -> bool:
    """Whether an adapter that was given `every` logs this iteration."""
    if (period := whole_number("every", every)) < 1:
        raise FieldError("every", f"must be at least 1, not {period}")
    return whole_number("iteration", iteration) % period == 0


def logger_for(log: Destination, environment: Any = None, config: Any = None) -> Logger:
    """The user's own Logger, or a new one in a folder, with what the adapter knows of the run."""
    if not isinstance(log, Logger):
        return Logger(log, environment, config)
    if config is not None:
        log.add_config(config)
    return log


def logger_at(log: Destination, iteration: int, environment: Any, *configs: Any) -> Logger:
    """`logger_for`, for an adapter that is called anew at each iteration.

    A folder gets a new Logger when the iterations start over, as when a notebook's cell is rerun.
    """
    if isinstance(log, Logger):
        if log not in _described:
            _described.add(logger_for(log, environment, _merged(configs)))
        return log
    folder = os.path.abspath(log)
    logger, last = _folders.get(folder, (None, iteration))
    if logger is None or iteration < last:
        if logger:
            logger.close()
        logger = logger_for(log, environment, _merged(configs))
    _folders[folder] = logger, iteration
    return logger


def _merged(configs: Iterable[Any]) -> Record:
    given = (settings(config) for config in configs if config is not None)
    return {name: value for config in given for name, value in config.items()}


def described(component: Any) -> Record:
    """An environment's or a model's class, and the plain settings that it holds."""
    plain = {
        name: value
        for name, value in vars(component).items()
        if type(value) in (bool, int, float, str)
        and value not in (math.inf, -math.inf)
        and not name.startswith("_")
        and name not in ("training", "debug")
    }
    return plain | {"class": type(component).__name__}


@cache
def warn_once(message: str) -> None:
    logging.getLogger("gflowstate").warning("GFlowState: %s", message)


def is_a(value: Any, *names: str) -> bool:
    """`isinstance` by class name, which needs no import."""
    return any(kind.__name__ in names for kind in type(value).__mro__)


@contextmanager
def undisturbed(*others: Any) -> Iterator[None]:
    """Run without gradients, and leave no trace in training.

    The global generators of Python, NumPy and torch are put back afterwards. So are `others`:
    NumPy generators, and torch modules, whose buffers (batch statistics) a forward pass changes.
    """
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        if numpy_random := sys.modules.get("numpy.random"):
            others = (numpy_random, *others)
        if torch := sys.modules.get("torch"):
            restore.enter_context(torch.no_grad())
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                restore.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
            if torch.backends.mps.is_available():
                restore.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
        for other in others:
            _remember(other, restore)
        yield


def _remember(other: Any, restore: ExitStack) -> None:
    if hasattr(other, "buffers"):
        for buffer in other.buffers():
            # Through `data`, or a loss that awaits its backward pass would count as modified.
            restore.callback(buffer.data.copy_, buffer.clone())
    elif hasattr(other, "get_state"):
        restore.callback(other.set_state, other.get_state())
    else:
        restore.callback(setattr, other.bit_generator, "state", other.bit_generator.state)
