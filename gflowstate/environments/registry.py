"""Finds an environment by its built-in name, entry point or `file.py:Class`."""

import importlib
import importlib.util
import sys
from importlib.metadata import entry_points
from pathlib import Path
from zlib import crc32

from gflowstate.environments.base import Environment
from gflowstate.errors import InputError, shorten

ENTRY_POINT_GROUP = "gflowstate.environments"
BUILT_IN = {
    "text": ("base", "Environment"),
    "grid": ("grid", "Grid"),
    "vector": ("vector", "Vector"),
    "sequence": ("sequence", "Sequences"),
    "molecule": ("molecule", "Molecule"),
    "crystal": ("crystal", "Crystal"),
    "board": ("board", "Board"),
}


def names() -> list[str]:
    """The environments that a log may name: code that is already installed."""
    return [*BUILT_IN, *sorted(entry_points(group=ENTRY_POINT_GROUP).names)]


def absolute(spec: str) -> str:
    """The same environment, named so that it is found from any folder."""
    file = file_of(spec)
    return f"{file}:{spec.rpartition(':')[2]}" if file else spec


def file_of(spec: str | None) -> Path | None:
    """The file that loading this environment would run."""
    file = (spec or "").rpartition(":")[0]
    return Path(file).expanduser().resolve() if file.endswith(".py") else None


def revision(spec: str | None) -> str:
    """Changes when the environment's file does."""
    file = file_of(spec)
    return f"{spec} {crc32(file.read_bytes()) if file and file.is_file() else ''}"


def load(spec: str | None) -> Environment:
    spec = spec or "text"
    if spec in BUILT_IN:
        module, name = BUILT_IN[spec]
        return complete(getattr(importlib.import_module(f"{__package__}.{module}"), name))
    file, name = file_of(spec), spec.rpartition(":")[2]
    if file is None and spec not in names():
        raise InputError(
            f"Unknown environment {shorten(spec)!r}: use {', '.join(names())} or file.py:Class."
        )
    try:
        if file:
            return complete(getattr(_run_file(file), name))
        return complete(entry_points(group=ENTRY_POINT_GROUP)[spec].load())
    except Exception as error:
        raise InputError(
            f"Could not load the environment {spec}: {type(error).__name__}: {shorten(str(error), 200)}"
        ) from error


def name_of(environment: object) -> str | None:
    """The built-in that this is an instance of, such as `Grid(side=8)`. A subclass has no name."""
    kind = type(environment)
    place = (kind.__module__.removeprefix(f"{__package__}."), kind.__name__)
    return next((name for name in BUILT_IN if BUILT_IN[name] == place and name != "text"), None)


def complete(given: object) -> Environment:
    """An Environment from a class or instance that may define only some of the functions."""
    instance = given() if isinstance(given, type) else given
    if isinstance(instance, Environment):
        return instance
    environment = Environment()
    for name in vars(Environment):
        if not name.startswith("_") and hasattr(instance, name):
            setattr(environment, name, getattr(instance, name))
    return environment


def _run_file(file: Path) -> object:
    spec = importlib.util.spec_from_file_location(f"gflowstate_user_{file.stem}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # As when the file is run as a script, it can import its neighbours.
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    spec.loader.exec_module(module)
    return module
