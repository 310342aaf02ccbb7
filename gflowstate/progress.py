"""How long jobs report progress, and how a terminal shows it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, float], None]
"""Called with the name of a stage and the fraction of it that is done."""


def silent(stage: str, fraction: float) -> None:
    """Report nothing."""


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar per stage, on stderr."""
    from rich import progress as bars
    from rich.console import Console

    tasks: dict[str, bars.TaskID] = {}
    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        redirect_stdout=False,
    )

    def report(stage: str, fraction: float) -> None:
        if not tasks:
            display.start()
        if stage not in tasks:
            tasks[stage] = display.add_task(stage, total=1.0)
        display.update(tasks[stage], completed=fraction)

    try:
        yield report
    finally:
        if tasks:
            display.stop()
