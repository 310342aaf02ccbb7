"""Runs the query tests against another release of Neo4j, resolved with Maven.

JAVA_HOME=<Java 21 or 25> python -m benchmarks.other_release 2026.08.1
"""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from gflowstate.database.server.local import OPENED_PACKAGES, free_port
from tests.support import eventually

POM = """<project><modelVersion>4.0.0</modelVersion>
<groupId>local</groupId><artifactId>local</artifactId><version>1</version>
<dependencies><dependency><groupId>org.neo4j</groupId><artifactId>neo4j</artifactId>
<version>{}</version></dependency></dependencies></project>"""
TESTS = [
    f"tests/database/test_{name}.py"
    for name in ("queries", "transitions", "import", "stored_formats", "dag", "console")
]

with tempfile.TemporaryDirectory() as scratch:
    home, port, password = Path(scratch), free_port(), secrets.token_hex(12)
    (home / "pom.xml").write_text(POM.format(sys.argv[1]))
    subprocess.run(
        ["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=lib"],
        cwd=home,
        check=True,
    )
    (home / "conf").mkdir()
    (home / "conf" / "neo4j.conf").write_text(
        f"server.bolt.listen_address=127.0.0.1:{port}\nserver.bolt.advertised_address=127.0.0.1:{port}\n"
        "server.http.enabled=false\ndbms.usage_report.enabled=false\nserver.memory.pagecache.size=512m\n"
        "dbms.fleet_manager.enabled=false\nserver.fleet_discovery.enabled=false\n"
        "server.config.strict_validation.enabled=false\n"
    )
    (home / "password").write_text(password)
    java = [f"{os.environ['JAVA_HOME']}/bin/java", "-Xmx2g", "-cp", "lib/*"]
    java += [
        f"--add-opens=java.base/{package}=ALL-UNNAMED"
        for package in (*OPENED_PACKAGES, "java.util.concurrent")
    ]
    admin = [*java, "org.neo4j.cli.AdminTool", "dbms", "set-initial-password", "@password"]
    subprocess.run(admin, cwd=home, env=os.environ | {"NEO4J_HOME": scratch}, check=True)
    start = [
        "org.neo4j.server.Neo4jCommunity",
        f"--home-dir={home}",
        f"--config-dir={home / 'conf'}",
        "--console-mode",
    ]
    with (
        (home / "out").open("w") as out,
        subprocess.Popen([*java, *start], cwd=home, stdout=out) as server,
    ):
        try:
            eventually(lambda: " Started." in (home / "out").read_text() or server.poll(), 180)
            variables = {
                "GFLOWSTATE_TEST_URI": f"neo4j://127.0.0.1:{port}",
                "GFLOWSTATE_TEST_PASSWORD": password,
            }
            status = subprocess.run(
                [sys.executable, "-m", "pytest", "-q", "--tb=short", *TESTS],
                env=os.environ | variables,
            )
        finally:
            server.terminate()
sys.exit(status.returncode)
