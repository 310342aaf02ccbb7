"""Finds a Java that Neo4j 5.26 supports, or fetches one."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from gflowstate.errors import DatabaseError, tell

SUPPORTED = (17, 21)
INSTALL_PATTERNS = (
    ("/usr/lib/jvm", "*"),
    ("/Library/Java/JavaVirtualMachines", "*/Contents/Home"),
)


def find_java(cache: Path) -> str:
    for candidate in _candidates(cache):
        if candidate and _major_version(candidate) in SUPPORTED:
            return candidate
    return _fetch(cache)


def _candidates(cache: Path) -> Iterator[str | None]:
    if home := os.environ.get("JAVA_HOME"):
        yield _java_in(Path(home))
    yield shutil.which("java")
    for folder, pattern in INSTALL_PATTERNS:
        yield from map(_java_in, sorted(Path(folder).glob(pattern)))
    # cjdk finds its own download only through an index, which it fetches again every day.
    yield from (_java_in(tools.parent) for tools in (cache / "java").glob("*/jdks/**/bin"))


def _java_in(home: Path) -> str | None:
    return shutil.which("java", path=home / "bin")


def _major_version(java: str) -> int | None:
    try:
        answer = subprocess.run([java, "-version"], capture_output=True, text=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r'version "(\d+)', answer.stderr)
    return int(found[1]) if found else None


def _fetch(cache: Path) -> str:
    import cjdk

    tell("No Java 17 or 21 was found; using a Temurin 21 runtime.")
    try:
        home = cjdk.java_home(vendor="temurin-jre", version="21", cache_dir=cache / "java")
    except Exception as error:  # cjdk passes on network, archive and index errors alike
        raise DatabaseError(
            f"Neo4j needs Java 17 or 21, and none could be fetched ({type(error).__name__}). "
            "Install one, or point JAVA_HOME at one."
        ) from None
    return str(_java_in(Path(home)))
