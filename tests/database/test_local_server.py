"""The private server: set-up, sharing, crashes and what can go wrong on the way."""

import json
import os
import shutil
import socket
import stat
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from zipfile import ZipFile

import psutil
import pytest

from gflowstate.database.catalogue import all_graphs, find_run, locked
from gflowstate.database.connection import Database, connect
from gflowstate.database.server import local, store
from gflowstate.database.server.local import LocalServer
from gflowstate.errors import DatabaseError
from gflowstate.queries import console, runaway
from gflowstate.ui.scene import Scene
from gflowstate.ui.settings import Settings
from tests.support import COMMAND, cli, cypher, eventually, runs, stored_graph, walk, write_log
from tests.support.app import App

ENDLESS = "RETURN reduce(a = 0, x IN range(1, 1000000) | a + reduce(b = 0, y IN range(1, 1000000) | b + x % y))"
PLUGIN = """public class Plugin {
    @org.neo4j.procedure.UserFunction("plugin.secret") public String secret() { return "secret"; }
}"""


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    """A server of its own, since these tests kill it."""
    home = tmp_path_factory.mktemp("private home")
    yield (
        LocalServer(home),
        {"GFLOWSTATE_HOME": str(home), "NEO4J_URI": "", "GFLOWSTATE_MEMORY": "800m"},
    )
    LocalServer(home).stop()


@pytest.fixture
def own(private, monkeypatch):
    """This process's connection to that server."""
    for name, value in private[1].items():
        monkeypatch.setenv(name, value)
    return connect()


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
    assert "-Xmx320m" in process.cmdline()


@pytest.mark.soak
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
        kill(server)
        eventually(server.address)  # by the page's polling alone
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
@pytest.mark.soak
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


def test_one_folder_never_gets_a_second_server(private, own, monkeypatch):
    server, env = private
    process, address = server.process(), server.address()
    (server.folder / "server.json").unlink()
    assert address.uri in cli("db", "start", env=env).stdout and server.process() == process

    # Another machine sees the same files, and none of this one's processes.
    files = [server.folder / name for name in ("server.json", "conf/neo4j.conf", "console.log")]
    before = [file.read_text() for file in files]
    monkeypatch.setattr(LocalServer, "process", lambda self: None)
    assert store.is_locked(server.folder)
    for command in (server.start, server.stop):
        with pytest.raises(DatabaseError, match=f"A Neo4j on {socket.gethostname()} is using"):
            command()
    assert [file.read_text() for file in files] == before


def test_a_deadlock_is_retried_promptly(own, monkeypatch):
    pauses, attempts, both = [], [], threading.Barrier(2)
    monkeypatch.setattr("gflowstate.database.connection.time.sleep", pauses.append)
    cypher(own, "CREATE (:Contested {n: 0, writes: 0}), (:Contested {n: 1, writes: 0})")

    def write(tx, first):
        attempts.append(first)
        for n in (first, 1 - first):
            tx._inner.run("MATCH (c:Contested {n: $n}) SET c.writes = c.writes + 1", n=n).consume()
            if n == first and attempts.count(first) == 1:
                both.wait()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda first: own.transact(lambda tx: write(tx, first)), range(2)))
    assert cypher(own, "MATCH (c:Contested) RETURN c.writes AS n") == [{"n": 2}] * 2
    assert len(attempts) > 2 and pauses[0] <= 0.01


def test_the_console_answers_while_the_server_is_frozen(private, own):
    process = private[0].process()
    process.suspend()
    try:
        with pytest.raises(console.QueryError, match="time limit"):
            console.run_query(Database(own.address), "RETURN 1", {}, seconds=0.5)
    finally:
        process.resume()


def test_one_huge_value_is_not_taken(own):
    query = "RETURN reduce(text = 'x', i IN range(1, 25) | text + text)"
    with pytest.raises(console.QueryError, match="size limit of 32 MB"):
        console.run_query(own, query, {})


@pytest.mark.soak
def test_a_runaway_query_ends_with_the_server_once_no_import_runs(private, own, monkeypatch):
    monkeypatch.setattr(runaway, "GRACE_SECONDS", 0.5)
    process = private[0].process()
    with locked(own, "an import"):
        with pytest.raises(console.QueryError, match="time limit"):
            console.run_query(own, ENDLESS, {}, seconds=2)
        time.sleep(2)
        assert private[0].process() == process
    eventually(lambda: private[0].process() is None)
    assert console.run_query(own, "RETURN 1", {}).rows == [[1]]


@pytest.mark.soak
def test_a_query_that_exhausts_the_heap_leaves_a_working_database(private, own):
    query = (
        "RETURN size([x IN range(1, 100000) | reduce(t = toString(x), i IN range(1, 18) | t + t)])"
    )
    with pytest.raises(DatabaseError, match="out of memory"):
        console.run_query(own, query, {}, seconds=60)
    assert cypher(own, "RETURN 1 AS n") == [{"n": 1}]


@pytest.mark.soak
def test_retries_outlast_a_server_that_is_away(private, own):
    routed = Database(replace(own.address, uri=own.address.uri.replace("bolt", "neo4j")))
    expected = all_graphs(routed)
    kill(private[0])
    with pytest.raises(DatabaseError, match="does not answer"):
        all_graphs(Database(routed.address))  # it never answered, like a wrong address
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: (time.sleep(5), private[0].start()))
        assert all_graphs(routed) == expected


@pytest.mark.soak
def test_a_user_who_may_only_read_gets_umap(private, own, tmp_path, monkeypatch):
    server, env = private
    # Too few objects for UMAP proper, which takes a minute to compile. The hand-over is the same.
    records = [walk(["[0, 0, 0]", str([n, n % 2, n % 3])], n) for n in range(1, 8)]
    cli("import", write_log(tmp_path / "shared.jsonl", records), "--environment", "grid", env=env)
    settings = local._settings
    monkeypatch.setattr(
        local, "_settings", lambda *a: settings(*a) + "server.databases.read_only=neo4j\n"
    )
    server.stop()
    server.start()
    with pytest.raises(DatabaseError, match=r"read.only"):
        cypher(own, "CREATE ()")
    eventually(lambda: Scene(own, Settings(run="shared", neighbours=5)).neighbours == 5, 120)


def test_the_fitting_process_ends_with_the_app_and_not_with_its_input():
    code = "import sys; from gflowstate.ui import fit_umap; print(flush=True); fit_umap._end_with(int(sys.argv[1]))"
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as app,
        subprocess.Popen(
            [sys.executable, "-c", code, str(app.pid)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        ) as fitter,
    ):
        assert fitter.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            fitter.wait(0.6)
        app.kill()
        assert fitter.wait(60) == 1


@pytest.mark.soak
def test_a_plugins_functions_are_refused(private, own, tmp_path):
    server = private[0]
    if not shutil.which("javac"):
        pytest.skip("Building a plugin needs a JDK.")
    (tmp_path / "Plugin.java").write_text(PLUGIN)
    subprocess.run(
        ["javac", "-proc:none", "-cp", server.process().cmdline()[2], "Plugin.java"],
        cwd=tmp_path,
        check=True,
    )
    (server.folder / "plugins").mkdir(exist_ok=True)
    with ZipFile(server.folder / "plugins" / "plugin.jar", "w") as jar:
        jar.write(tmp_path / "Plugin.class", "Plugin.class")
    server.stop()
    other = Database(server.start())
    for call in ("plugin.secret()", "`plugin` /* . */ . `secret` ()", "plugin.\\u0073ecret()"):
        assert cypher(other, f"RETURN {call} AS x") == [{"x": "secret"}]
        for mode in ("", "EXPLAIN ", "PROFILE "):
            with pytest.raises(console.RefusedError, match=r"plugin\.secret comes from a plugin"):
                console.run_query(other, f"{mode}RETURN {call}", {})
    assert console.run_query(other, "RETURN toUpper('secret')", {}).rows == [["SECRET"]]
