"""Small helpers that many tests share."""

import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "gflowstate"]


def write_log(path, records, mode="w"):
    with path.open(mode) as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return path


def walk(states, iteration=0, **fields):
    """A record; `states` may be a string of one-letter states."""
    reward = {} if "log_reward" in fields else {"reward": 1.0}
    return {"iteration": iteration, "states": list(states), **reward, **fields}


def cli(*arguments, ok=True, env=None, cwd=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == ok, done.stderr
    return done


def reference(name):
    """A run trained with a third-party library. They are large, and not part of the project."""
    path = Path(os.environ.get("GFLOWSTATE_REFERENCE_RUNS", ROOT.parent / "shared" / "runs")) / name
    if not path.exists():
        pytest.skip("The reference runs are not on this machine.")
    return path


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def cypher(database, query, **parameters):
    with database.session() as session:
        return session.run(query, parameters).data()


def stored_graph(database, name):
    """Everything that a query by the run's name can see, with states by text and floats rounded."""

    def comparable(properties):
        return sorted(
            (key, _rounded(value))
            for key, value in properties.items()
            if key not in ("run", "id", "moves")
        )

    queries = (
        "MATCH (s:State {run: $run}) RETURN s.text AS key, properties(s) AS p",
        "MATCH (a:State {run: $run})-[t:TRANSITION {run: $run}]->(b) RETURN [a.text, b.text, t.action] AS key, properties(t) AS p",
        "MATCH (s:Sample {run: $run})-[:ENDS_AT]->(object) WITH s, reduce(way = [[object]], i IN range(size(s.moves) - 1, 0, -1) | "
        "[b IN [way[0][0]] | [(a)-[t {id: s.moves[i]}]->(b) | [a, t.action]][0]] + way) AS way "
        "RETURN [s.id] + [step IN way | [step[0].text, step[1]]] AS key, properties(s) AS p",
        "MATCH (r:Run {name: $run}) RETURN 0 AS key, r {.status, .samples, .steps, .states, "
        ".transitions, .objects, .validation, .first, .last} AS p",
    )
    rows = (cypher(database, query, run=name) for query in queries)
    return [
        sorted(((row["key"], comparable(row["p"])) for row in found), key=str) for found in rows
    ]


def _rounded(value):
    if isinstance(value, list):
        return list(map(_rounded, value))
    if isinstance(value, float):
        return round(value, 8) + 0.0 if math.isfinite(value) else str(value)
    return value
