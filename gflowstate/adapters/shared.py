"""What every adapter needs. No library is imported: whoever calls an adapter has done so."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from gflowstate.logger.logger import Logger
from gflowstate.logger.records import FieldError, whole_number

Destination = Logger | str | os.PathLike[str]


def due(iteration: Any, every: Any) -> bool:
    """Whether an adapter that was given `every` logs this iteration."""
    if (period := whole_number("every", every)) < 1:
        raise FieldError("every", f"must be at least 1, not {period}")
    return whole_number("iteration", iteration) % period == 0


def logger_for(log: Destination, environment: Any = None, config: Any = None) -> Logger:
    """The user's own Logger, or a new one in a folder, with what the adapter knows of the run."""
    return log if isinstance(log, Logger) else Logger(log, environment, config)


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
