"""Stores a run that has been read.

The columns are stored first, and become the run's next version in one transaction. The graph
follows them, and until it has, the run is listed as incomplete.
"""

import secrets
from dataclasses import replace

from gflowstate.analysis.columns import Columns
from gflowstate.database import blocks, catalogue
from gflowstate.database.blocks import Stored
from gflowstate.database.catalogue import RunInfo
from gflowstate.database.connection import Database
from gflowstate.database.migration import earlier_records
from gflowstate.database.schema import GRAPH_FORMAT
from gflowstate.ingest import writer
from gflowstate.ingest.columns import read_columns
from gflowstate.ingest.summary import counted
from gflowstate.progress import Progress, progress_bars


def current_run(database: Database, name: str) -> RunInfo:
    """Ready to be read: a run of an earlier format is upgraded first."""
    if (info := catalogue.require_run(database, name)).format == GRAPH_FORMAT:
        return info
    with catalogue.locked(database, name), progress_bars() as progress:
        return upgraded(database, catalogue.require_run(database, name), progress)


def upgraded(database: Database, old: RunInfo, progress: Progress) -> RunInfo:
    if old.format == GRAPH_FORMAT:
        return old
    columns, _ = read_columns([("", earlier_records(database, old, progress))], Columns())
    info = RunInfo(old.name, source=old.source, cursors=old.cursors, environment=old.environment)
    return publish(database, Stored(counted(info, columns), columns), old, progress).info


def publish(database: Database, new: Stored, old: RunInfo | None, progress: Progress) -> Stored:
    """Make `new` the run's next version, or if it has no graph yet, the run in place of `old`."""
    info = new.info
    if old and info.graph == old.graph:
        info = replace(info, version=old.version, status=old.status, graphed=old.graphed)
        if info == old:
            return Stored(old, new.columns)
        old = None
    else:
        catalogue.tidy(database, info.name, progress)
        info = catalogue.save(database, replace(info, graph=secrets.randbits(31)))
    info = blocks.store(database, info, new.columns)
    info = replace(info, status="incomplete", transaction_weight=writer.TRANSACTION_WEIGHT)
    return finish(database, Stored(catalogue.save(database, info, old), new.columns), progress)


def finish(database: Database, stored: Stored, progress: Progress) -> Stored:
    """Bring the graph up to the columns. This also resumes an import that was cut short."""
    info = stored.info
    catalogue.tidy(database, info.name, progress)
    if info.complete:
        return stored
    if info.long_texts or not info.graphed:
        catalogue.choose_indexes(database)
    if info.graphed < info.samples:
        writer.write_graph(database, info, stored.columns, progress)
    blocks.prune(database, info)
    info = catalogue.save(database, replace(info, status="complete", graphed=info.samples))
    database.write("database/delete_receipts", graph=info.graph)
    return Stored(info, stored.columns)
