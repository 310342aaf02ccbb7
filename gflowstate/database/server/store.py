"""Where the local server keeps its files. Neo4j does not support network file systems."""

import hashlib
import os
import socket
import stat
import sys
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import psutil

from gflowstate.errors import DatabaseError, tell

NETWORK_SYSTEMS = (
    *("nfs", "cifs", "smb", "afs", "afp", "webdav", "sshfs", "glusterfs", "ceph"),
    *("lustre", "gpfs", "beegfs", "panfs", "wekafs", "pvfs"),
)
LASTING_SCRATCH = Path("/var/tmp")
"""Unlike a job's TMPDIR, it is the same for every command, and outlives a reboot."""


def folder_for(home: Path) -> Path:
    usual = home / "neo4j"
    if (usual / "data").exists() or not is_on_network(usual):
        return usual
    for disk in (LASTING_SCRATCH, Path(tempfile.gettempdir())):
        if os.access(disk, os.W_OK) and not is_on_network(disk):
            return _private_folder(disk.resolve(), home)
    raise DatabaseError(
        f"{home} is on a network file system, which Neo4j does not support. Set GFLOWSTATE_HOME "
        "to a folder on a local disk."
    )


def announce(home: Path, folder: Path) -> None:
    """Say what is unusual about the store's place, and which other stores this home has had."""
    if is_on_network(folder):
        tell(
            f"{folder} is on a network file system, which Neo4j does not support. To move to a "
            "local disk, run `gflowstate db stop`, remove that folder and import your logs again."
        )
    elif folder.parent != home:
        tell(
            f"{home} is on a network file system, so the database is kept on this machine's own "
            f"disk, in {folder}."
        )
        if not (folder / "data").exists():
            _note_new_store(home / "stores.txt", f"{socket.gethostname()}:{folder}")


def is_on_network(path: Path) -> bool:
    path = path.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    if not mounts:
        return path.drive.startswith("\\\\")
    # Of two mounts in one place the later counts, as when an automounter has done its work.
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    kind = mount.fstype.removeprefix("fuse.")
    return kind.startswith(NETWORK_SYSTEMS) or "remote" in mount.opts.split(",")


def is_locked(folder: Path) -> bool:
    """Whether a server holds the store, be it on another machine or in another container."""
    if sys.platform == "win32":
        return False
    import fcntl

    with suppress(OSError), (folder / "data" / "databases" / "store_lock").open("rb") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
    return False


def _private_folder(disk: Path, home: Path) -> Path:
    """Anyone can make a folder there, so a name that someone else has taken is passed over."""
    prefix = f"gflowstate-{hashlib.sha256(bytes(home)).hexdigest()[:12]}-"
    names = (disk / f"{prefix}{number}" for number in count())
    while not (ours := sorted(filter(_is_private, disk.glob(f"{prefix}*")))):
        with suppress(FileExistsError):
            (made := next(names)).mkdir(mode=0o700)
            return made
    return ours[0]


def _is_private(folder: Path) -> bool:
    if sys.platform == "win32":  # each user has a temporary folder of their own
        return True
    found = folder.lstat()
    is_ours = stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid()
    return is_ours and not found.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _note_new_store(listing: Path, place: str) -> None:
    earlier = listing.read_text("utf-8").splitlines() if listing.exists() else []
    if earlier:
        tell(
            f"It is new and empty. Runs that were imported into {', '.join(earlier)} are not in "
            "it; import their logs again to see them here."
        )
    listing.parent.mkdir(parents=True, exist_ok=True)
    listing.write_text("\n".join(dict.fromkeys([*earlier, place])) + "\n", "utf-8")
