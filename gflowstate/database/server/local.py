"""The private Neo4j server that runs when NEO4J_URI is not set."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import psutil
from filelock import FileLock

from gflowstate import folders
from gflowstate.errors import DatabaseError, shorten
from gflowstate.progress import progress_bars

START_SECONDS = 600  # recovery after a crash can be slow
OPENED_PACKAGES = ("java.nio", "java.io", "sun.nio.ch")
MIB = 2**20


@dataclass(frozen=True)
class Address:
    uri: str
    username: str
    password: str = field(repr=False)
    database: str | None = None


def configured_address() -> Address | None:
    """The server that the NEO4J_* variables name."""
    if not (uri := os.environ.get("NEO4J_URI")):
        return None
    return Address(
        uri,
        os.environ.get("NEO4J_USERNAME") or "neo4j",
        os.environ.get("NEO4J_PASSWORD", ""),
        os.environ.get("NEO4J_DATABASE") or None,
    )


@dataclass(frozen=True)
class Launch:
    """Where a server was started. Its command line confirms it, since process ids are reused."""

    host: str
    pid: int
    port: int
    ready: bool = False


class LocalServer:
    def __init__(self, home: Path | None = None) -> None:
        self.folder = (home or folders.home()) / "neo4j"
        self._launch_file = self.folder / "server.json"
        self._password_file = self.folder / "password"
        self._output = self.folder / "console.log"

    def address(self) -> Address | None:
        """Where the server answers, if it is running."""
        launch = self._launch()
        if launch is None or not launch.ready or self.process() is None:
            return None
        password = self._password_file.read_text("utf-8").strip()
        return Address(f"bolt://127.0.0.1:{launch.port}", "neo4j", password, "neo4j")

    def process(self) -> psutil.Process | None:
        launch = self._launch()
        if launch:
            with suppress(psutil.Error):
                process = psutil.Process(launch.pid)
                if f"--home-dir={self.folder}" in process.cmdline():
                    return process
        return None

    def start(self) -> Address:
        if address := self.address():
            return address
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with FileLock(self.folder / "start.lock"):
            if address := self.address():
                return address
            previous = self._launch()
            # A command that was killed while it waited leaves its server starting.
            launch = previous if previous and self.process() else self._spawn(previous)
            self._wait(launch, previous)
        print(
            "Started a private Neo4j. It keeps running; stop it with `gflowstate db stop`.",
            file=sys.stderr,
        )
        return self.start()

    def stop(self) -> bool:
        """Whether there was a server to stop."""
        if self.process() is None:
            return False
        with FileLock(self.folder / "start.lock"), suppress(psutil.NoSuchProcess):
            if process := self.process():
                process.terminate()
                while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                    time.sleep(0.1)
        return True

    def _launch(self) -> Launch | None:
        try:
            return Launch(**json.loads(self._launch_file.read_text("utf-8")))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def _record(self, launch: Launch) -> None:
        draft = self._launch_file.with_suffix(".new")
        draft.write_text(json.dumps(asdict(launch)), "utf-8")
        draft.replace(self._launch_file)

    def _spawn(self, previous: Launch | None) -> Launch:
        from gflowstate.database.server import jars
        from gflowstate.database.server.java import find_java

        java = find_java(folders.cache())
        with progress_bars() as progress:
            library = jars.fetch(jars.pinned(), folders.cache(), progress)
        command = [java, "-cp", str(library / "*")]
        port = free_port(previous.port if previous else 0)
        heap, page_cache = memory_shares()
        (self.folder / "conf").mkdir(exist_ok=True)
        (self.folder / "conf" / "neo4j.conf").write_text(_settings(port, page_cache), "utf-8")
        if not self._password_file.exists():
            self._set_password(command)
        command += [
            f"-Xmx{heap // MIB}m",
            f"-Xms{heap // MIB}m",
            "-XX:+UseParallelGC",
            "-XX:+IgnoreUnrecognizedVMOptions",  # only Linux has the next one
            "-XX:+UseTransparentHugePages",
            "-XX:+ExitOnOutOfMemoryError",
            *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED_PACKAGES),
            "org.neo4j.server.CommunityEntryPoint",
            f"--home-dir={self.folder}",
            f"--config-dir={self.folder / 'conf'}",
            "--console-mode",
        ]
        with self._output.open("wb") as output:
            process = psutil.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self.folder,
                start_new_session=True,
            )
        launch = Launch(socket.gethostname(), process.pid, port)
        self._record(launch)
        return launch

    def _set_password(self, java: list[str]) -> None:
        if (self.folder / "data" / "databases").exists():
            raise DatabaseError(
                f"{self._password_file} is missing. Restore it, or remove {self.folder} and "
                "import your logs again."
            )
        # Passed in a file, to keep it out of the process list.
        draft = self.folder / "password.new"
        draft.touch(mode=0o600)
        draft.write_text(secrets.token_hex(24), "utf-8")
        done = subprocess.run(
            [*java, "org.neo4j.cli.AdminTool", "dbms", "set-initial-password", f"@{draft.name}"],
            env={**os.environ, "NEO4J_HOME": str(self.folder), "NEO4J_CONF": "conf"},
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise DatabaseError(f"Could not set up Neo4j: {shorten(done.stderr, 200)}")
        draft.replace(self._password_file)

    def _wait(self, launch: Launch, previous: Launch | None) -> None:
        deadline = time.monotonic() + START_SECONDS
        while " Started." not in self._output.read_text("utf-8", "replace"):
            time.sleep(0.1)
            if self.process() is not None and time.monotonic() < deadline:
                continue
            if previous and previous.host != launch.host:
                self._record(previous)
                raise DatabaseError(
                    f"Neo4j did not start; its folder was last used on {previous.host}. Run "
                    "`gflowstate db stop` there, or set GFLOWSTATE_HOME to another folder."
                )
            raise DatabaseError(f"Neo4j did not start. The reason is in {self._output}.")
        self._record(Launch(launch.host, launch.pid, launch.port, ready=True))


def free_port(preferred: int = 0) -> int:
    """The preferred loopback port if it is free, else any free one."""
    try:
        server = socket.create_server(("127.0.0.1", preferred))
    except OSError:
        server = socket.create_server(("127.0.0.1", 0))
    with server:
        return int(server.getsockname()[1])


def memory_shares() -> tuple[int, int]:
    """Bytes of heap and page cache: a quarter of the memory, less the JVM's own needs."""
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text("ascii")))
    budget = max(memory // 4 - 400 * MIB, 400 * MIB)
    heap = min(max(budget * 2 // 5, min(budget * 4 // 5, 1024 * MIB)), 4096 * MIB)
    return heap, min(budget - heap, 8192 * MIB)


def _settings(port: int, page_cache: int) -> str:
    return f"""\
server.bolt.listen_address=127.0.0.1:{port}
server.bolt.advertised_address=127.0.0.1:{port}
server.http.enabled=false
server.memory.pagecache.size={page_cache // MIB}m
dbms.usage_report.enabled=false
dbms.security.allow_csv_import_from_file_urls=false
db.tx_log.preallocate=false
db.tx_log.rotation.size=64m
db.tx_log.rotation.retention_policy=keep_none
db.transaction.monitor.check.interval=500ms
# Otherwise a query is planned again, for up to a second, when a list or text changes its length.
internal.cypher.use_parameter_size=false
"""
