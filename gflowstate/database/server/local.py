"""The private Neo4j server that runs when NEO4J_URI is not set."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import psutil
from filelock import FileLock

from gflowstate import folders
from gflowstate.database.server import memory, store
from gflowstate.database.server.memory import MIB
from gflowstate.errors import DatabaseError, shorten, tell
from gflowstate.progress import progress_bars

START_SECONDS = 600  # recovery after a crash can be slow
STOP_SECONDS = 60
OPENED_PACKAGES = ("java.nio", "java.io", "sun.nio.ch")
# Windows ignores `start_new_session`. CREATE_NEW_PROCESS_GROUP and CREATE_NO_WINDOW keep Ctrl+C
# and the closing of the terminal from reaching the server.
WINDOWS_DETACHED = 0x00000200 | 0x08000000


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
    stopped: bool = False
    """It was told to stop, or never came up. One that is gone without this has died."""


class LocalServer:
    def __init__(self, home: Path | None = None) -> None:
        self._home = home or folders.home()
        self.folder = store.folder_for(self._home)
        self._launch_file = self.folder / "server.json"
        self._password_file = self.folder / "password"
        self._output = self.folder / "console.log"

    def address(self) -> Address | None:
        """Where the server answers, if it is running."""
        launch = self._launch()
        if launch is None or not launch.ready or launch.stopped or self.process() is None:
            return None
        password = self._password_file.read_text("utf-8").strip()
        return Address(f"bolt://127.0.0.1:{launch.port}", "neo4j", password, "neo4j")

    def process(self) -> psutil.Process | None:
        """The server of this folder on this machine, also if the record of its launch is lost."""
        launch = self._launch()
        if launch and (process := self._serving(launch.pid)):
            return process
        return next(filter(None, map(self._serving, psutil.pids())), None)

    def start(self) -> Address:
        while (address := self.address()) is None:
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with self._lock():
                self._start()
        return address

    def revive(self) -> Address | None:
        """Where the server answers, after starting it if it has died. A stopped one stays so."""
        if self.address() is None and self._is_wanted():
            with self._lock():
                if self._is_wanted():
                    self._start()
        return self.address()

    def stop(self) -> bool:
        """Whether there was a server to stop."""
        if not self.folder.exists():
            return False
        with self._lock():
            launch, process = self._launch(), self.process()
            if process is None and store.is_locked(self.folder):
                raise self._in_use(launch)
            if launch:
                self._record(replace(launch, stopped=True))
            if process:
                _end(process, STOP_SECONDS)
        return process is not None

    def kill(self) -> None:
        """End it at once. It loses nothing that was committed, and is revived when next needed."""
        with self._lock():
            if process := self.process():
                _end(process, 0)

    def _lock(self) -> FileLock:
        return FileLock(self.folder / "start.lock")

    def _serving(self, pid: int) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            is_server = f"--home-dir={self.folder}" in process.cmdline()
            if is_server and process.username() == psutil.Process().username():
                return process
        return None

    def _is_wanted(self) -> bool:
        launch = self._launch()
        return not launch.stopped if launch else self.process() is not None

    def _start(self) -> None:
        if self.address():
            return
        previous = self._launch()
        if process := self.process():
            if not (previous and previous.stopped):
                # Its record is lost, or the command that waited for it was killed.
                self._wait(Launch(socket.gethostname(), process.pid, self._configured_port()))
                return
            _end(process, STOP_SECONDS)
        self._check_unused(previous)
        store.announce(self._home, self.folder)
        self._wait(self._spawn(previous))
        if previous and previous.ready and not previous.stopped:
            tell("The private Neo4j had ended, and was started again.")
        else:
            tell("Started a private Neo4j. It keeps running; stop it with `gflowstate db stop`.")

    def _check_unused(self, previous: Launch | None) -> None:
        # A server that was just killed holds its lock until the system has freed its memory.
        deadline = time.monotonic() + 3
        while store.is_locked(self.folder):
            if time.monotonic() > deadline:
                raise self._in_use(previous)
            time.sleep(0.1)
        if previous is None or previous.stopped or previous.host == socket.gethostname():
            return
        if store.is_on_network(self.folder):  # some keep each machine's locks to itself
            raise DatabaseError(
                f"A Neo4j on {previous.host} may still be using {self.folder}. Run "
                "`gflowstate db stop` there, or here if you know that it has ended."
            )

    def _in_use(self, launch: Launch | None) -> DatabaseError:
        place = launch.host if launch else "another machine"
        return DatabaseError(
            f"A Neo4j on {place} is using {self.folder}. Run `gflowstate db stop` there, or set "
            "GFLOWSTATE_HOME to another folder."
        )

    def _configured_port(self) -> int:
        settings = (self.folder / "conf" / "neo4j.conf").read_text("utf-8")
        return int(re.findall(r"listen_address=.*:(\d+)", settings)[0])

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

        heap, page_cache = memory.shares()
        java = find_java(folders.cache())
        with progress_bars() as progress:
            library = jars.fetch(jars.pinned(), folders.cache(), progress)
        command = [java, "-cp", str(library / "*")]
        port = free_port(previous.port if previous else 0)
        (self.folder / "conf").mkdir(exist_ok=True)
        (self.folder / "conf" / "neo4j.conf").write_text(_settings(port, page_cache), "utf-8")
        if not self._password_file.exists():
            self._set_password(command)
        command += [
            f"-Xmx{heap // MIB}m",
            f"-Xms{heap // MIB}m",
            "-XX:+UseParallelGC",
            # Deeper inlining gains little, and compiling it is a fifth of a new server's first import.
            "-XX:MaxInlineLevel=6",
            "-XX:FreqInlineSize=100",
            "-XX:InlineSmallCode=1000",
            "-XX:+UnlockExperimentalVMOptions",
            "-XX:+TrustFinalNonStaticFields",  # as in Neo4j's own launcher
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
                creationflags=WINDOWS_DETACHED if sys.platform == "win32" else 0,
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

    def _wait(self, launch: Launch) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.1)
            if not self._serving(launch.pid):
                break
            if " Started." in self._output.read_text("utf-8", "replace"):
                self._record(replace(launch, ready=True))
                return
        self._record(replace(launch, stopped=True))  # or the app's polling would try for ever
        raise DatabaseError(f"Neo4j did not start. The reason is in {self._output}.")


def _end(process: psutil.Process, patience: float) -> None:
    deadline = time.monotonic() + patience
    with suppress(psutil.NoSuchProcess):
        if patience:
            process.terminate()
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() >= deadline:
                process.kill()
            time.sleep(0.1)


def listen(host: str, preferred: int) -> socket.socket:
    """On the preferred port if it is free, else on any free one."""
    try:
        return socket.create_server((host, preferred))
    except OSError:
        return socket.create_server((host, 0))


def free_port(preferred: int = 0) -> int:
    with listen("127.0.0.1", preferred) as server:
        return int(server.getsockname()[1])


def _settings(port: int, page_cache: int) -> str:
    return f"""\
server.bolt.listen_address=127.0.0.1:{port}
server.bolt.advertised_address=127.0.0.1:{port}
server.http.enabled=false
server.memory.pagecache.size={page_cache // MIB}m
dbms.usage_report.enabled=false
dbms.security.allow_csv_import_from_file_urls=false
db.store.files.preallocate=false
db.tx_log.preallocate=false
db.tx_log.rotation.size=64m
db.tx_log.rotation.retention_policy=keep_none
# Transaction logs are as large as the graph, and stay until the next checkpoint.
db.checkpoint.interval.time=5m
# Each sampling reads a whole index, and by default an import sets one off every ten seconds.
db.index_sampling.update_percentage=100
db.transaction.monitor.check.interval=500ms
# Otherwise a query is planned again, for up to a second, when a list or text changes its length.
internal.cypher.use_parameter_size=false
"""
