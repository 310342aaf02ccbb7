"""The environment files that this user has named on this machine. No other file is ever run."""

import shlex
from hashlib import sha256
from pathlib import Path

from gflowstate import folders
from gflowstate.environments import registry
from gflowstate.errors import InputError

_named_here: set[Path] = set()


def allow(spec: str, for_good: bool = False) -> str:
    """Load an environment that the user names, remember its file, and return its lasting name."""
    registry.load(spec)
    spec = registry.absolute(spec)
    if file := registry.file_of(spec):
        _named_here.add(record := _record(file))
        try:
            record.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            record.write_bytes(bytes(file))
        except OSError:  # in a read-only home it holds for this process alone
            if for_good:
                raise
    return spec


def check(spec: str | None) -> None:
    """Raise unless an environment that a run names may be loaded."""
    if (file := registry.file_of(spec)) is None:
        return
    without = "Until then, states count as plain text, so maps and findings may differ."
    if not file.is_file():
        raise InputError(
            f"The run's environment file {file} is missing. Put it back, or import the run again "
            f"with --environment. {without}"
        )
    if (record := _record(file)) not in _named_here and not record.exists():
        raise InputError(
            f"The run's environment file {file} was not run, because you have not named it on this "
            f"machine. If you trust it, run `gflowstate allow {shlex.quote(str(spec))}`. {without}"
        )


def _record(file: Path) -> Path:
    return folders.home() / "allowed-environments" / sha256(bytes(file)).hexdigest()
