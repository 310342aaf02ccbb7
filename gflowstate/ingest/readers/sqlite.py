"""SQLite files, which a training job may still be writing."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from gflowstate.errors import InputError, shorten
from gflowstate.ingest.readers.base import Reader
from gflowstate.ingest.readers.tables import Row, Table

ROWS_PER_LOCK = 500
WAIT_SECONDS = 60


@contextmanager
def opened(reader: Reader) -> Iterator[sqlite3.Connection]:
    """A temporary database, to which the file is attached read-only as `file`."""
    try:
        with closing(
            sqlite3.connect("", timeout=WAIT_SECONDS, isolation_level=None, uri=True)
        ) as connection:
            connection.execute("ATTACH ? AS file", [f"{reader.path.absolute().as_uri()}?mode=ro"])
            yield connection
    except InputError:
        raise
    except (sqlite3.Error, IndexError, TypeError, ValueError) as error:
        problem = f"not readable as a SQLite log ({shorten(str(error), 100)})"
        raise reader.error("", problem) from None


def headers(connection: sqlite3.Connection) -> dict[str, list[str]]:
    """The file's tables, with their columns."""
    tables = connection.execute("SELECT name FROM file.sqlite_master WHERE type = 'table'")
    query = "SELECT name FROM pragma_table_info(?, 'file')"
    return {
        table: [name for (name,) in connection.execute(query, [table]).fetchall()]
        for (table,) in tables.fetchall()
    }


def copy(connection: sqlite3.Connection, table: str, header: Sequence[str]) -> None:
    """Copy the rows that the table has now, a few at a time: while one is read, writers wait."""
    listed = ", ".join('"' + name.replace('"', '""') + '"' for name in header)
    connection.execute(f"CREATE TABLE main.{table} ({listed})")
    [(last,)] = connection.execute(f"SELECT max(rowid) FROM file.{table}").fetchall()
    done = -(2**63)
    while last is not None and done < last:
        added = connection.execute(
            f"INSERT INTO main.{table} (rowid, {listed}) SELECT rowid, {listed} FROM file.{table} "
            f"WHERE rowid > ? AND rowid <= ? ORDER BY rowid LIMIT {ROWS_PER_LOCK}",
            [done, last],
        )
        done = (added.lastrowid or 0) if added.rowcount else last


class ResultsTable(Table):
    """The table `results`, in which Recursion's gflownet logs its samples."""

    def rows(self) -> Iterator[tuple[str, Row]]:
        with opened(self.reader) as connection:
            copy(connection, "results", self.header)
            for number, row in enumerate(connection.execute("SELECT * FROM main.results"), 1):
                yield f"row {number}", dict(zip(self.columns, row, strict=True))
