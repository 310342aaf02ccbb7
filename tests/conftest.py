"""Every database test runs against a real Neo4j that this session starts and throws away."""

import os
import secrets
import shutil
from contextlib import contextmanager
from functools import cache
from itertools import count

import pytest
from hypothesis import HealthCheck, settings

from gflowstate import open_run, read_log
from gflowstate.database.connection import connect
from gflowstate.database.server.local import LocalServer
from gflowstate.ingest.importer import import_run
from tests.support import cli, reference, runs, write_log
from tests.support.app import App, Screen, launch_chromium

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
_names = count()


def _docker_answers():
    try:
        import docker

        return docker.from_env(timeout=3).ping()
    except Exception:
        return False


@contextmanager
def _server():
    """The NEO4J_* variables for a server that is ours alone."""
    if uri := os.environ.get("GFLOWSTATE_TEST_URI"):  # set by benchmarks/other_release.py
        yield {"NEO4J_URI": uri, "NEO4J_PASSWORD": os.environ["GFLOWSTATE_TEST_PASSWORD"]}
    elif _docker_answers():
        from testcontainers.community.neo4j import Neo4jContainer

        password = secrets.token_hex(12)
        with Neo4jContainer("neo4j:5.26-community", password=password) as container:
            yield {"NEO4J_URI": container.get_connection_url(), "NEO4J_PASSWORD": password}
    else:
        try:
            address = LocalServer().start()
            # The routing scheme, as on a cluster; tests of the local server cover bolt://.
            yield {
                "NEO4J_URI": address.uri.replace("bolt", "neo4j"),
                "NEO4J_PASSWORD": address.password,
            }
        finally:
            LocalServer().stop()


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            name for name in os.environ if name.startswith("NEO4J_") or name == "GFLOWSTATE_TOKEN"
        ]:
            patch.delenv(name)
        patch.setenv("GFLOWSTATE_HOME", str(home))
        # A server that lives for minutes never earns back Java's second compiler.
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
        yield patch
    LocalServer(home).stop()
    shutil.rmtree(home, ignore_errors=True)


@pytest.fixture(scope="session")
def database(_isolated):
    with _server() as variables:
        for name, value in variables.items():
            _isolated.setenv(name, value)
        yield connect()


@pytest.fixture
def name():
    return f"run-{next(_names)}"


@pytest.fixture(scope="session")
def load(database, tmp_path_factory):
    """Imports records, or a path, as a new run."""

    def load(source, **options):
        name = options.pop("run", f"run-{next(_names)}")
        if isinstance(source, list):
            source = write_log(tmp_path_factory.mktemp("log") / "log.jsonl", source)
        import_run(source, name, **options)
        return open_run(name)

    return load


@pytest.fixture(scope="session")
def logged(tmp_path_factory):
    """Reads records, or a path, without a database."""

    def logged(source, **options):
        if isinstance(source, list):
            source = write_log(tmp_path_factory.mktemp("log") / "log.jsonl", source)
        return read_log(source, **options)

    return logged


@pytest.fixture(scope="session")
def stored(database, tmp_path_factory):
    """Odd seeds are imported in pieces, so that the queries also meet appended graphs.

    Seeds from 4 on are versions that the graph has moved on from, which are read from their columns.
    """
    found = {}
    for seed in range(6):
        records, log = runs.awkward(seed, samples=120), tmp_path_factory.mktemp("log") / "log.jsonl"
        piece = 30 if seed % 2 else 120
        for start in range(0, 120, piece):
            import_run(write_log(log, records[start : start + piece], "a"), f"awkward-{seed}")
        found[seed] = records, open_run(f"awkward-{seed}").pinned()
        if seed >= 4:
            import_run(write_log(log, runs.awkward(99), "a"), f"awkward-{seed}")
    return lambda seed: found[seed]


@pytest.fixture(scope="session")
def trained(load):
    """Imports a reference run, once."""

    @cache
    def trained(file):
        name = file.split(".")[0]
        has_set = name.startswith("grid")
        validation = (
            reference(f"{name.replace('collapse', 'healthy')}-validation.csv") if has_set else None
        )
        environment = "grid" if "grid" in name else "molecule" if name == "molecules" else None
        return load(reference(file), run=name, validation=validation, environment=environment)

    return trained


@pytest.fixture(scope="session")
def demo(database):
    cli("demo", "--no-ui")
    return open_run("demo-grid")


@pytest.fixture(scope="session")
def crystal_demo(database):
    cli("demo", "crystal", "--no-ui")
    return open_run("demo-crystal")


@pytest.fixture(scope="session")
def app(database):
    with App() as running:
        yield running


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        try:
            chromium = launch_chromium(playwright)
        except Error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed.")
        yield chromium
        chromium.close()


@pytest.fixture
def visit(app, browser):
    """Opens the app. Afterwards, no page may have failed or asked another host for anything."""
    screens = []

    def visit(app=app, **view):
        screens.append(Screen(browser, app, **view))
        return screens[-1]

    yield visit
    complaints = [complaint for screen in screens for complaint in screen.close()]
    assert complaints == []
