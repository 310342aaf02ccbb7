"""Puts a graph into the database exactly as a release stored it."""

import json
import secrets

from tests.support import ROOT, cypher

LOG = ROOT / "tests" / "fixtures" / "log-1.jsonl"


def thaw(database, version, name, **changes):
    """Under a name and a graph number of its own."""
    dump = json.loads(
        LOG.with_name(f"graph-{version}.json").read_text(),
        object_hook=lambda o: bytes.fromhex(o["hex"]) if "hex" in o else o,
    )
    if version < 3:
        for label, key in (("State", "key"), ("Sample", "id")):
            index = (
                f"gflowstate_{label.lower()} IF NOT EXISTS FOR (s:{label}) ON (s.graph, s.{key})"
            )
            cypher(database, f"CREATE INDEX {index}")
    own = {"name": name, "run": name, "graph": secrets.randbits(31), **changes}

    def create(query, properties, **parameters):
        renamed = {key: own.get(key, value) for key, value in properties.items()}
        if "data" in properties:  # a block's name is its own
            renamed["name"] = properties["name"]
        if "info" in renamed:
            info = json.loads(renamed["info"].replace(properties["name"], name))
            renamed["info"] = json.dumps({key: own.get(key, x) for key, x in info.items()})
        query += " SET x = $properties RETURN elementId(x) AS id"
        return cypher(database, query, properties=renamed, **parameters)[0]["id"]

    ids = [create(f"CREATE (x:{':'.join(labels)})", p) for labels, p in dump["nodes"]]
    ends = "MATCH (a), (b) WHERE elementId(a) = $a AND elementId(b) = $b"
    for a, kind, b, p in dump["relationships"]:
        create(f"{ends} CREATE (a)-[x:{kind}]->(b)", p, a=ids[a], b=ids[b])
