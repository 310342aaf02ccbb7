"""The private server: set-up, sharing, crashes and what can go wrong on the way."""

import json
import os
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from gflowstate.database.catalogue import all_graphs, find_run
from gflowstate.database.connection import Database
from gflowstate.database.server import java, local
from gflowstate.database.server.local import LocalServer
from gflowstate.errors import DatabaseError
from tests.support import COMMAND, cli, cypher, eventually, runs, stored_graph, write_log
from tests.support.app import App


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """A server of its own, since these tests kill it."""
    home = tmp_path_factory.mktemp("private home")
    yield LocalServer(home), {"GFLOWSTATE_HOME": str(home), "NEO4J_URI": ""}
    LocalServer(home).stop()


def kill(server):
    server.process().kill()
    eventually(lambda: server.process() is None)


def test_commands_started_together_share_one_private_server(private):
    server, env = private
    with ThreadPoolExecutor(2) as pool:
        done = list(pool.map(lambda _: cli("runs", "--json", env=env), range(2)))
    assert [result.stdout for result in done] == ["[]\n"] * 2
    assert sum("gflowstate db stop" in result.stderr for result in done) == 1
    process, address = server.process(), server.address()
    listening = [c.laddr.ip for c in process.net_connections() if c.status == psutil.CONN_LISTEN]
    assert [ip.removeprefix("::ffff:") for ip in listening] == ["127.0.0.1"]
    assert [
        stat.S_IMODE(path.stat().st_mode) for path in (server.folder, server.folder / "password")
    ] == [0o700, 0o600]
    logs = [path.read_text() for path in server.folder.rglob("*.log")]
    assert address.password not in str(
        [process.cmdline(), process.environ(), logs, address, cli("db", "status", env=env)]
    )
    setting = "SHOW SETTINGS 'dbms.usage_report.enabled' YIELD value"
    assert cypher(Database(address), setting) == [{"value": "false"}]
    assert sum(local.memory_shares()) < psutil.virtual_memory().total / 4


def test_the_app_says_how_to_get_a_run_and_survives_a_restart(private, visit, tmp_path):
    server, env = private
    with App(env=env) as app:
        screen = visit(app)
        assert "gflowstate demo" in screen.text()
        cli(
            "import",
            write_log(tmp_path / "first.jsonl", runs.exact_grid(range(9), side=8)),
            env=env,
        )
        screen.page.locator("#gf-heatmap .gf-plot .main-svg").first.wait_for()
        assert "Stopped" in cli("db", "stop", env=env).stdout
        screen.page.get_by_text("The local Neo4j is stopped").wait_for()
        assert server.process() is None
        # The old port is taken, and the old process id belongs to someone else.
        launch = json.loads((server.folder / "server.json").read_text())
        (server.folder / "server.json").write_text(json.dumps(launch | {"pid": os.getpid()}))
        with socket.create_server(("127.0.0.1", launch["port"])):
            assert "running at" in cli("db", "start", env=env).stdout
        screen.enter("Search for a state", "[0, 0]")
        assert screen.selected == 144


@pytest.mark.parametrize("mode", ["first", "append"])
def test_neo4j_killed_during_an_import(private, tmp_path, mode):
    server, env = private
    records = runs.exact_grid(range(1_500), side=12)
    log = write_log(tmp_path / f"killed-{mode}.jsonl", records[:100])
    if mode == "append":
        cli("import", log, env=env)
    cli("import", write_log(log, records), "--run", f"whole-{mode}", env=env)
    database = Database(server.address())
    expected = stored_graph(database, f"whole-{mode}")
    with subprocess.Popen(
        [*COMMAND, "import", log], env=os.environ | env, stderr=subprocess.PIPE, text=True
    ) as importer:
        eventually(
            lambda: any(
                g.name == log.stem and g.status != "complete" and g.version
                for g in all_graphs(database)
            )
        )
        kill(server)
        errors = importer.communicate()[1]
    assert importer.returncode == 1 and "does not answer" in errors and "Traceback" not in errors
    (listed,) = [
        run for run in json.loads(cli("runs", "--json", env=env).stdout) if run["name"] == log.stem
    ]
    database = Database(server.address())
    assert listed["status"] == "incomplete" and (find_run(database, log.stem) is None) == (
        mode == "first"
    )
    cli("import", log, env=env)
    assert stored_graph(database, log.stem) == stored_graph(database, f"whole-{mode}") == expected


def test_without_a_suitable_java_one_is_fetched_or_asked_for(tmp_path, monkeypatch):
    def install(home, version):
        (home / "bin").mkdir(parents=True)
        (home / "bin" / "java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
        (home / "bin" / "java").chmod(0o755)
        return home

    monkeypatch.setenv("JAVA_HOME", str(install(tmp_path / "too new", "25.0.1")))
    monkeypatch.setenv("PATH", str(install(tmp_path / "too old", "11.0.2") / "bin"))
    monkeypatch.setattr(java, "INSTALL_PATTERNS", ())
    monkeypatch.setattr("cjdk.java_home", lambda **options: install(tmp_path / "fetched", "21"))
    assert java.find_java(tmp_path) == str(tmp_path / "fetched" / "bin" / "java")
    monkeypatch.setattr("cjdk.java_home", lambda **options: open(tmp_path / "no network"))  # noqa: SIM115
    with pytest.raises(DatabaseError, match="Install one, or point JAVA_HOME"):
        java.find_java(tmp_path)
