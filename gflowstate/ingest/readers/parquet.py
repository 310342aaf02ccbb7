"""Rows of a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from gflowstate.errors import shorten
from gflowstate.ingest.readers.base import Reader
from gflowstate.ingest.readers.names import ColumnNames, column_name
from gflowstate.ingest.readers.tables import Row, Table

ENDINGS = (".parquet", ".pq")
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def is_partition(folder: Path) -> bool:
    """A table may keep columns in its folders' names, as in `iteration=10`; but so do sweeps."""
    name, equals, _ = folder.name.partition("=")
    if not equals:
        return False
    root = next((above for above in folder.parents if "=" not in above.name), folder)
    return name in ("iteration", "iter") or root.suffix.lower() in ENDINGS


class ParquetTable(Table):
    def __init__(self, reader: Reader, columns: ColumnNames) -> None:
        self.reader = reader
        with self._plain_errors():
            self._file = pq.ParquetFile(reader.path)
            meta = self._file.metadata
            groups = map(meta.row_group, range(meta.num_row_groups))
            chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
            header = self._file.schema_arrow.names
        expanded = sum(max(c.total_uncompressed_size, 8 * c.num_values) for c in chunks)
        reader.check_expansion(expanded, reader.path.stat().st_size)
        self._partition = self._from_folders(header)
        super().__init__(reader, [*header, *self._partition], columns)

    def rows(self) -> Iterator[tuple[str, Row]]:
        number = 0
        with self._plain_errors():
            for batch in self._file.iter_batches(batch_size=256):
                for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    number += 1
                    values = (*row, *self._partition.values())
                    yield f"row {number}", dict(zip(self.columns, values, strict=True))
                self.reader.fraction = number / max(number, self._file.metadata.num_rows, 1)

    def _from_folders(self, header: list[str]) -> dict[str, str | None]:
        folders = takewhile(is_partition, self.reader.path.parents)
        return {
            name: None if value == NULL_PARTITION else unquote(value)
            for name, _, value in (folder.name.partition("=") for folder in folders)
            if column_name(name) not in map(column_name, header)
        }

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            problem = f"not readable as Parquet ({shorten(str(error), 100)})"
            raise self.reader.error("", problem) from None
