"""What is settled before the private server starts: its memory, its folder and its Java."""

import json
import os
import stat
import tarfile
import threading
import tomllib
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import cjdk
import psutil
import pytest
from packaging.requirements import Requirement

from gflowstate.database.server import java, local, memory, store
from gflowstate.database.server.local import LocalServer
from gflowstate.errors import DatabaseError, InputError
from tests.support import ROOT

MIB, GIB = 2**20, 2**30


@pytest.fixture
def limits(tmp_path, monkeypatch):
    """Puts this process into cgroups, on a machine of 512 GiB."""
    monkeypatch.delenv("GFLOWSTATE_MEMORY", raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=512 * GIB))
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)

    def limits(membership, files):
        (tmp_path / "cgroup").write_text(membership)
        for name, value in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{value}\n")

    return limits


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/\n", {"memory.max": 8 * GIB}),
        (
            "0::/slurm/job/step/task\n",
            {
                "slurm/memory.max": 400 * GIB,
                "slurm/job/memory.max": 8 * GIB,
                "slurm/job/step/memory.max": 16 * GIB,
                "slurm/job/step/task/memory.max": "max",
                "slurm/other/memory.max": GIB,
            },
        ),
        (
            "5:cpu:/other\n4:memory:/slurm/job/step\n0::/\n",
            {
                "memory/slurm/job/memory.limit_in_bytes": 8 * GIB,
                "memory/slurm/job/step/memory.limit_in_bytes": 2**63 - 4096,
                "memory/other/memory.limit_in_bytes": GIB,
            },
        ),
        ("4:memory:/docker/unmounted\n", {"memory/memory.limit_in_bytes": 8 * GIB}),
    ],
)
def test_the_server_gets_a_quarter_of_the_tightest_limit(limits, membership, files):
    limits(membership, files)
    assert memory.shares() == (1024 * MIB, (2048 - 400 - 1024) * MIB)


def test_a_variable_sets_the_memory(limits, monkeypatch):
    assert memory.shares() == (4 * GIB, 8 * GIB)
    for text, size in {"800m": 800 * MIB, "1.5G": 1536 * MIB, "64 GB": 64 * GIB}.items():
        monkeypatch.setenv("GFLOWSTATE_MEMORY", text)
        assert sum(memory.shares()) == size - 400 * MIB
    for text in ("4", "much", "100m", "600g"):
        monkeypatch.setenv("GFLOWSTATE_MEMORY", text)
        with pytest.raises(InputError, match="a size such as 4g, from 800m"):
            memory.shares()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home folder on NFS, beside a local disk."""
    mounts = [("/", "ext4"), (tmp_path / "net", "autofs"), (tmp_path / "net", "nfs4")]
    table = [SimpleNamespace(mountpoint=str(at), fstype=kind, opts="rw") for at, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: table)
    monkeypatch.setattr(store, "LASTING_SCRATCH", tmp_path / "disk")
    (tmp_path / "disk").mkdir()
    return tmp_path / "net" / "home"


def test_a_new_store_goes_to_a_private_folder_on_a_local_disk(home, tmp_path, capsys):
    folder = LocalServer(home).folder
    assert folder.parent == tmp_path / "disk" and stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert LocalServer(home).folder == folder != LocalServer(home / "other").folder
    assert LocalServer(tmp_path / "network").folder == tmp_path / "network" / "neo4j"
    store.announce(home, folder)
    said = capsys.readouterr().err
    assert str(folder) in said and "new and empty" not in said
    store.announce(home, folder)  # as on another machine, or after the disk was cleaned
    assert "new and empty" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["link", "file", "open", "foreign"])
def test_a_folder_that_someone_else_made_first_is_not_used(home, tmp_path, monkeypatch, kind):
    taken = LocalServer(home).folder
    if kind == "open":
        taken.chmod(0o777)
    elif kind == "foreign":
        monkeypatch.setattr(os, "getuid", lambda: taken.stat().st_uid + 1)
    else:
        taken.rmdir()
        taken.symlink_to(tmp_path) if kind == "link" else taken.touch(0o600)
    folder = LocalServer(home).folder
    assert folder != taken and stat.S_IMODE(folder.lstat().st_mode) == 0o700


def test_an_existing_store_stays_and_is_left_to_the_machine_that_runs_it(home, capsys):
    (home / "neo4j" / "data").mkdir(parents=True)
    server = LocalServer(home)
    assert server.folder == home / "neo4j"
    store.announce(home, server.folder)
    assert "To move to a local disk" in capsys.readouterr().err
    launch = {"host": "node-17", "pid": os.getpid(), "port": 1, "ready": True}
    (server.folder / "server.json").write_text(json.dumps(launch))
    with pytest.raises(DatabaseError, match="node-17 may still be using"):
        server.start()
    assert not server.stop() and server.revive() is None


def install_java(home, version):
    (home / "bin").mkdir(parents=True)
    (home / "bin" / "java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
    (home / "bin" / "java").chmod(0o755)
    return home


def test_a_java_is_fetched_once_and_then_works_offline(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", str(install_java(tmp_path / "too new", "25.0.1")))
    monkeypatch.setenv("PATH", str(install_java(tmp_path / "too old", "11.0.2") / "bin"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(java, "INSTALL_PATTERNS", ())
    with tarfile.open(tmp_path / "jre.tgz", "w:gz") as archive:
        archive.add(install_java(tmp_path / "jre", "21.0.1"), "jre")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as site:
        url = f"http://127.0.0.1:{site.server_port}"
        index = {"linux": {"amd64": {"jdk@temurin-jre": {"21.0.1": f"tgz+{url}/jre.tgz"}}}}
        (tmp_path / "index.json").write_text(json.dumps(index))
        options = {"os": "linux", "arch": "amd64", "_allow_insecure_for_testing": True}
        monkeypatch.setattr(
            cjdk, "java_home", partial(cjdk.java_home, index_url=f"{url}/index.json", **options)
        )
        threading.Thread(target=site.serve_forever, daemon=True).start()
        fetched = java.find_java(tmp_path / "cache")
        site.shutdown()
    for file in (tmp_path / "cache").rglob("*"):
        os.utime(file, (0, 0))
    assert java.find_java(tmp_path / "cache") == fetched and str(tmp_path / "cache") in fetched
    with pytest.raises(DatabaseError, match="Install one, or point JAVA_HOME"):
        java.find_java(tmp_path / "empty cache")


@pytest.mark.parametrize(
    ("system", "machine"), [("linux", "x86_64"), ("darwin", "arm64"), ("darwin", "x86_64")]
)
def test_each_platform_gets_a_numba_that_it_can_use(system, machine):
    def numba(lines):
        found = [Requirement(line) for line in lines if line.startswith("numba")]
        platform = {"sys_platform": system, "platform_machine": machine}
        (only,) = [one.specifier for one in found if one.marker.evaluate(platform)]
        return only

    accepted = numba(
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    (pin,) = numba((ROOT / "constraints.txt").read_text().splitlines())
    assert pin.version in accepted and not accepted.contains("0.63.0b1", prereleases=True)
    assert ("0.63.0" in accepted) == ((system, machine) != ("darwin", "x86_64"))


def test_compose_plans_queries_as_the_private_server_does_and_creates_no_folder():
    compose = (ROOT / "docker-compose.yml").read_text()
    settings = local._settings(0, 0).splitlines()
    ((name, value),) = [line.split("=") for line in settings if line.startswith("internal.cypher")]
    assert f'NEO4J_{name.replace("_", "__").replace(".", "_")}: "{value}"' in compose
    assert "create_host_path: false" in compose and (ROOT / "runs" / ".gitignore").exists()
