"""The commands, as real processes."""

import json
import socket
import subprocess
import sys

import pytest

from tests.support import cli, walk, write_log


def test_import_list_export_delete(database, tmp_path):
    name = "a/../`b` {c}: 'd' <e>"
    (tmp_path / "set.csv").write_text("state,reward\nb,1\n")
    log = write_log(tmp_path / "log.jsonl", [walk("sab", 3), walk("sb", 9)])
    done = cli("import", log, "--run", name, "--validation", tmp_path / "set.csv")
    assert (
        "2 samples, 3 steps, 3 states, 3 transitions, 1 objects, 1 validation objects"
        in done.stdout
    )
    assert "Writing the graph" in done.stderr
    assert "Imported 0 new samples" in cli("import", log, "--run", name).stdout
    (listed,) = [run for run in json.loads(cli("runs", "--json").stdout) if run["name"] == name]
    assert (listed["status"], listed["first"], listed["last"]) == ("complete", 3, 9)
    cli("export", name, tmp_path / "out.jsonl")
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 4
    cli("delete", name, ok=False)  # nobody answers the question
    assert name in cli("runs").stdout
    cli("delete", name, "--yes")
    assert name not in cli("runs").stdout


@pytest.mark.parametrize(
    ("arguments", "variables", "advice"),
    [
        (["import", "missing.jsonl"], {}, "does not exist"),
        (["import", "."], {}, "holds no trajectories"),
        (["import", ".", "--environment", "gird"], {}, "Unknown environment"),
        (["diagnose", "nothing"], {}, "no run named"),
        (["cypher", "RETURN 1", "--param", "x"], {}, "K=V"),
        (["runs"], {"NEO4J_PASSWORD": "wrong-secret"}, "Check NEO4J_USERNAME and NEO4J_PASSWORD"),
        (["runs"], {"NEO4J_URI": "neo4j://me:wrong-secret@127.0.0.1"}, "must not hold credentials"),
        (["runs"], {"NEO4J_URI": "localhost"}, "should look like"),
    ],
)
def test_a_mistake_gets_one_line(database, tmp_path, arguments, variables, advice):
    done = cli(*arguments, ok=False, env=variables, cwd=tmp_path)
    assert advice in done.stderr.splitlines()[-1] and done.stderr.count("Error") == 1
    assert "wrong-secret" not in done.stderr and done.stdout == ""


def test_a_taken_port(database):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another" in cli("ui", "--port", taken.getsockname()[1], ok=False).stderr


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "gflowstate", "--help"],
        capture_output=True,
        text=True,
    )
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "Commands" in done.stdout and "typer" in loaded
    assert not loaded & {"numpy", "pandas", "pyarrow", "neo4j", "streamlit", "umap", "plotly"}
