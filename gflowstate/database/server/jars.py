"""Downloads the pinned Neo4j jars and verifies them."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pooch
import requests
from filelock import FileLock

from gflowstate.errors import DatabaseError
from gflowstate.progress import Progress

ATTEMPTS = 4


@dataclass(frozen=True)
class Jar:
    coordinates: str
    size: int
    sha256: str

    @property
    def path(self) -> str:
        """Its place in a Maven repository."""
        group, artifact, version, *classifier = self.coordinates.split(":")
        name = "-".join([artifact, version, *classifier])
        return f"{group.replace('.', '/')}/{artifact}/{version}/{name}.jar"

    @property
    def name(self) -> str:
        return self.coordinates.replace(":", "-") + ".jar"

    def is_in(self, folder: Path) -> bool:
        file = folder / self.name
        return file.is_file() and pooch.file_hash(file) == self.sha256


def pinned() -> list[Jar]:
    lines = Path(__file__).with_name("neo4j-jars.txt").read_text("utf-8").splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    return [Jar(coordinates, int(size), sha256) for coordinates, size, sha256 in rows]


def fetch(jars: list[Jar], cache: Path, progress: Progress) -> Path:
    """The folder that holds exactly these jars, after replacing any missing or damaged one."""
    digest = hashlib.sha256("".join(jar.sha256 for jar in jars).encode()).hexdigest()
    folder = cache / f"neo4j-{digest[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        missing = [jar for jar in jars if not jar.is_in(folder)]
        total, done = sum(jar.size for jar in missing), 0
        with ThreadPoolExecutor(4) as pool:
            for jar in pool.map(lambda jar: _download(jar, folder), missing):
                done += jar.size
                progress(f"Downloading Neo4j ({total / 1e6:.0f} MB)", done / total)
    return folder


def _download(jar: Jar, folder: Path) -> Jar:
    from jgo.constants import MAVEN_CENTRAL_URL

    repository = os.environ.get("GFLOWSTATE_MAVEN_URL") or MAVEN_CENTRAL_URL
    pooch.get_logger().disabled = True  # it logs addresses, which may hold a mirror's credentials
    store = pooch.Pooch(
        folder,
        base_url="",
        registry={jar.name: jar.sha256},
        urls={jar.name: f"{repository.rstrip('/')}/{jar.path}"},
        retry_if_failed=ATTEMPTS - 1,
    )
    try:
        store.fetch(jar.name, downloader=pooch.HTTPDownloader(chunk_size=2**16, timeout=(10, 60)))
    except (requests.RequestException, ValueError) as error:
        # The exception's own text may hold the credentials too.
        reason = "it arrived altered" if type(error) is ValueError else type(error).__name__
        raise DatabaseError(
            f"Could not download {jar.coordinates} ({reason}). Check the network and any proxy, "
            f"set GFLOWSTATE_MAVEN_URL to a Maven mirror, or copy the folder {folder} from a "
            "machine that has it."
        ) from None
    (folder / jar.name).chmod(0o644)  # pooch leaves it private, but users may share a cache
    return jar
