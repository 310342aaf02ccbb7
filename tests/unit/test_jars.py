"""Downloading Neo4j's jars, from a mirror on loopback."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gflowstate.database.server import jars
from gflowstate.errors import DatabaseError
from gflowstate.progress import silent
from tests.support import cli

CONTENT = b"not really a jar" * 100
JAR = jars.Jar("org.example:thing:1.0", len(CONTENT), hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture
def mirror(monkeypatch):
    """A Maven repository on loopback that gives the listed answers in turn."""
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            assert self.path == "/org/example/thing/1.0/thing-1.0.jar"
            status, body = answers.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(len(CONTENT) * (status == 200)))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("GFLOWSTATE_MAVEN_URL", f"http://127.0.0.1:{server.server_port}")
        yield answers
        server.shutdown()


def test_a_cut_off_or_corrupt_download_is_fetched_again(mirror, tmp_path):
    mirror += [
        (503, b""),
        (200, CONTENT[:50]),
        (200, CONTENT[::-1]),
        (200, CONTENT),
        (200, CONTENT),
    ]
    file = jars.fetch([JAR], tmp_path, silent) / JAR.name
    file.write_bytes(CONTENT[:9])
    for _ in range(2):
        jars.fetch([JAR], tmp_path, silent)
    assert (file.read_bytes(), mirror) == (CONTENT, [])
    assert file.stat().st_mode & 0o044 == 0o044


def test_a_download_that_stays_wrong_is_never_kept(mirror, tmp_path):
    mirror += [(200, CONTENT[::-1])] * jars.ATTEMPTS
    with pytest.raises(DatabaseError, match=r"altered.*GFLOWSTATE_MAVEN_URL"):
        jars.fetch([JAR], tmp_path, silent)
    assert list(tmp_path.rglob("*.jar")) == []


def test_no_network(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://me:secret@127.0.0.1:{closed.getsockname()[1]}"
        env = {
            "GFLOWSTATE_HOME": str(tmp_path),
            "GFLOWSTATE_CACHE": str(tmp_path),
            "GFLOWSTATE_MAVEN_URL": url,
        }
        (line,) = cli("db", "start", ok=False, env=env).stderr.splitlines()
    assert "Check the network" in line and "secret" not in line
