"""The `gflowstate` command. Each command imports what it needs, so that `--help` is instant."""

import json
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from gflowstate.errors import GFlowStateError, InputError, printable, tell
from gflowstate.progress import progress_bars
from gflowstate.terminal import print_diagnosis, print_table

if TYPE_CHECKING:
    from gflowstate.ingest.summary import Summary

app = typer.Typer(
    help="Visual analytics for GFlowNet training.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
db = typer.Typer(help="Control the private local Neo4j.", no_args_is_help=True)
app.add_typer(db, name="db")

Port = Annotated[int | None, Option(min=1, max=65535, help="By default 8501, or any free port.")]
NoBrowser = Annotated[bool, Option("--no-browser", help="Only print the URL.")]
AsJson = Annotated[bool, Option("--json", help="Print a JSON list.")]
Validation = Annotated[Path | None, Option(help="A table of states and their rewards.")]
EnvironmentName = Annotated[
    str | None,
    Option(
        help="grid, vector, sequence, molecule, crystal, board, an entry point or file.py:Class."
    ),
]
Column = Annotated[
    list[str] | None, Option(metavar="FIELD=NAME", help="The column that holds a field.")
]
Condition = Annotated[
    str | None, Option(metavar="METRIC", help="The metric that the sampler was conditioned on.")
]
Merge = Annotated[
    bool | None, Option("--merge/--no-merge", help="Pool all of a folder's experiments.")
]


class Demo(StrEnum):
    grid = "grid"
    crystal = "crystal"
    sequence = "sequence"


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def main() -> None:
    try:
        app()
    except (GFlowStateError, OSError) as error:
        tell(f"Error: {error}")
        sys.exit(1)


@app.command()
def demo(
    environment: Annotated[Demo, Argument()] = Demo.grid,
    no_ui: Annotated[bool, Option("--no-ui", help="Stop after the import.")] = False,
    port: Port = None,
    no_browser: NoBrowser = False,
) -> None:
    """Train a small GFlowNet, import its log and open the app."""
    from filelock import FileLock

    from gflowstate import folders
    from gflowstate.demo.training import train

    folder = folders.home() / "logs" / f"demo-{environment}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")), progress_bars() as progress:
        if is_new := not folder.exists():
            train(environment.value, folder, progress)
    import_([folder], replace=is_new and _source_of(folder.name) == str(folder))
    if not no_ui:
        ui(port, no_browser, run=folder.name)


@app.command("import")
def import_(
    paths: Annotated[
        list[Path] | None,
        Argument(help="Log folders, or .jsonl, .jsonl.gz, .csv, .tsv, .parquet or .db files."),
    ] = None,
    run: Annotated[
        str | None, Option(help="The run's name; by default the file's or folder's.")
    ] = None,
    validation: Validation = None,
    environment: EnvironmentName = None,
    column: Column = None,
    condition: Condition = None,
    config: Annotated[
        list[str] | None, Option(metavar="K=V", help="Add to the run's config. V is JSON, or text.")
    ] = None,
    merge: Merge = None,
    replace: Annotated[bool, Option("--replace", help="Overwrite the run of this name.")] = False,
    follow: Annotated[bool, Option("--follow", help="Keep importing as the log grows.")] = False,
) -> None:
    """Import each log as a run, or what is new in it."""
    from gflowstate.database.connection import connect
    from gflowstate.ingest import folders, following, importer
    from gflowstate.ingest.choices import Request
    from gflowstate.queries import digests, projections
    from gflowstate.queries.snapshot import Snapshot

    request = Request(
        validation=validation,
        environment=environment,
        columns=_pairs(column, "--column"),
        condition=condition,
        config=_values(config, "--config"),
        merge=merge,
        replace=replace,
    )
    logs = folders.named(paths or [], run)
    if follow:
        if not logs:
            raise InputError("--follow needs the log's folder or file.")
        tell(f"Following {', '.join(map(str, paths or []))}. Press Ctrl+C to stop.")
        for summary in following.follow(logs, request.checked()):
            _report(summary, summary.notes)
    for path in paths or []:
        folders.existing(path)
    connect()  # before the bars are shown, since it may show its own
    imports: list[tuple[Path | None, str | None]] = [*logs] or [(None, run)]
    for log, name in imports:
        reports = []
        with progress_bars() as progress:
            for summary in importer.import_runs(log, name, request, progress):
                snapshot = Snapshot(summary.run, summary.stored.columns, connect())
                projections.projection(snapshot, None, progress)  # for a quick first page
                digests.prepare(snapshot, progress)
                reports.append((summary, [*summary.notes, *snapshot.environment.errors.values()]))
        for report in reports:
            _report(*report)


@app.command()
def ui(
    port: Port = None,
    no_browser: NoBrowser = False,
    run: Annotated[str | None, Option(help="The run to open first.")] = None,
    base_path: Annotated[str, Option(help="Serve under this path, behind a proxy.")] = "",
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, Option(help="Another name that browsers use for the app.")
    ] = None,
) -> None:
    """Serve the app, and print the URL that opens it."""
    from gflowstate.database.catalogue import list_runs
    from gflowstate.database.connection import connect
    from gflowstate.ui.server import serve

    list_runs(connect())
    serve(host, port, base_path, allow_host or [], run, browser=not no_browser)


@app.command()
def cypher(
    query: str,
    param: Annotated[
        list[str] | None, Option(metavar="K=V", help="V is JSON, or else text.")
    ] = None,
    output: Annotated[Format, Option("--format")] = Format.table,
    run: Annotated[
        str | None, Option(help="Bind $run, $source, $first and $last to this run.")
    ] = None,
    limit: Annotated[int, Option(min=1, help="The most rows to print.")] = 1_000,
    timeout: Annotated[float, Option(min=0.1, help="In seconds.")] = 15.0,
) -> None:
    """Run a read-only Cypher query."""
    from gflowstate import spreadsheet
    from gflowstate.database.catalogue import list_runs
    from gflowstate.database.connection import connect
    from gflowstate.queries import console, examples
    from gflowstate.run import open_run

    given = _values(param, "--param", texts=["run"])
    database = connect()
    names = [info.name for info in list_runs(database) if info.readable]
    if run is None and (only := given.get("run", names[0] if len(names) == 1 else None)) in names:
        run = only
    snapshot = None if run is None else open_run(run).snapshot()
    bound = examples.bound_parameters(snapshot, snapshot.columns.span()) if snapshot else {}
    result = console.run_query(database, query, bound | given, limit, timeout)
    if output == Format.csv:
        sys.stdout.write(spreadsheet.to_csv(result.table()))
    elif output == Format.json:
        print(json.dumps(result.records(), indent=2))
    else:
        print_table(result.columns, [list(map(console.brief, row)) for row in result.rows])
    if snapshot and not snapshot.info.complete:
        tell(examples.INCOMPLETE)
    if result.cut:
        tell(f"Cut at {limit:,} rows. Raise --limit to see more.")


@app.command()
def runs(as_json: AsJson = False) -> None:
    """List the runs."""
    from gflowstate.database.catalogue import COUNTS, list_runs
    from gflowstate.database.connection import connect

    columns = ["name", "status", *COUNTS]
    if as_json:
        columns += ["validation", "environment", "source"]
    infos = (i if i.complete else replace(i, status="incomplete") for i in list_runs(connect()))
    rows = [[getattr(info, name) for name in columns] for info in infos]
    if as_json:
        print(json.dumps([dict(zip(columns, row, strict=True)) for row in rows], indent=2))
    elif rows:
        print_table(columns, rows)
    else:
        tell("There are no runs yet. Try `gflowstate demo` or `gflowstate import PATH`.")


@app.command()
def export(run: str, out: Path) -> None:
    """Write a run as JSON Lines, gzipped if OUT ends in .gz."""
    from gflowstate.ingest.export import export_run
    from gflowstate.run import open_run

    snapshot = open_run(run).snapshot()
    with progress_bars() as progress:
        export_run(snapshot.info, snapshot.columns, out, progress)
    print(f"Wrote {snapshot.info.samples:,} samples to {out}.")


@app.command()
def delete(run: str, yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False) -> None:
    """Remove a run from the database. Its log stays."""
    from gflowstate.database.catalogue import delete_run, require_run
    from gflowstate.database.connection import connect

    database = connect()
    if not yes:
        if _source_of(run) is None:
            require_run(database, run)
        typer.confirm(f"Delete the run {run!r}?", abort=True, err=True)
    with progress_bars() as progress:
        delete_run(database, run, progress)
    print(f"Deleted {run!r}.")


@app.command()
def diagnose(
    run: Annotated[str, Argument(metavar="RUN|PATH", help="An imported run, or a log.")],
    as_json: AsJson = False,
    check: Annotated[bool, Option("--check", help="Exit with 1 if there is a warning.")] = False,
    validation: Validation = None,
    environment: EnvironmentName = None,
    column: Column = None,
    condition: Condition = None,
    merge: Merge = None,
) -> None:
    """Say whether training worked and, if not, why. A log needs no database."""
    from gflowstate import open_run, read_log

    columns = _pairs(column, "--column")
    options = (validation, environment, condition, columns, merge)
    if any(options) or _is_log(run):
        opened = read_log(run, *options[:3], columns=columns, merge=bool(merge))
    else:
        opened = open_run(run).pinned()
    found = opened.diagnosis()
    opened.snapshot().environment.report()
    print_diagnosis(found, as_json)
    if check and any(finding.severity == "warning" for finding in found.findings):
        raise typer.Exit(1)


@app.command()
def report(
    runs: Annotated[
        list[str], Argument(metavar="RUN|PATH...", help="Imported runs, patterns of them, or logs.")
    ],
    out: Annotated[Path, Option(metavar="FILE.html", help="Where to write it.")],
    validation: Validation = None,
    environment: EnvironmentName = None,
    column: Column = None,
    condition: Condition = None,
    merge: Merge = None,
    k: Annotated[int, Option("--k", help="How many objects the top figures are of.")] = 10,
    threshold: Annotated[float | None, Option(help="The least reward of a mode.")] = None,
    distance: Annotated[float | None, Option(help="The least distance between modes.")] = None,
    objective: Annotated[
        list[str] | None,
        Option(metavar="METRIC", help="For the hypervolume; -METRIC if less is better."),
    ] = None,
    reference: Annotated[
        list[float] | None, Option(help="The worst value of each objective; by default 0.")
    ] = None,
) -> None:
    """Write one HTML file that opens anywhere: verdicts, findings, figures and best objects."""
    from gflowstate.experiment import Experiment, open_runs, read_logs
    from gflowstate.report import check_destination, write_report

    check_destination(out)
    columns = _pairs(column, "--column")
    options: dict[str, Any] = {
        "validation": validation,
        "environment": environment,
        "condition": condition,
    }
    is_for_logs = any([*options.values(), columns, merge])
    logs = [run for run in runs if is_for_logs or _is_log(run)]
    parts = [read_logs(*logs, **options, columns=columns, merge=bool(merge))] if logs else []
    if names := [run for run in runs if run not in logs]:
        parts.append(open_runs(*names))
    experiment = Experiment.grouped([m for part in parts for m in part.members.values()])
    with progress_bars() as experiment.progress:
        modes = {"k": k, "threshold": threshold, "distance": distance}
        write_report(
            experiment, out, **modes, objectives=objective or (), reference=reference or ()
        )
    print(f"Wrote {out}.")


@app.command()
def allow(environment: Annotated[str, Argument(metavar="FILE.py:CLASS")]) -> None:
    """Let runs that name this environment file run it on this machine."""
    from gflowstate.environments import allowed, registry

    if registry.file_of(environment) is None:
        raise InputError("Name the file and its class, such as words.py:Words.")
    tell(f"Allowed {allowed.allow(environment, for_good=True)}.")


@db.command()
def start() -> None:
    """Start it, downloading it first if need be."""
    from gflowstate.database.server.local import LocalServer

    LocalServer().start()
    status()


@db.command()
def stop() -> None:
    """Stop it. The runs are kept."""
    from gflowstate.database.server.local import LocalServer

    print("Stopped the local Neo4j." if LocalServer().stop() else "The local Neo4j is not running.")


@db.command()
def status() -> None:
    """Say whether it runs, and where."""
    from gflowstate.database.server.local import LocalServer, configured_address

    server = LocalServer()
    state = f"running at {address.uri}" if (address := server.address()) else "stopped"
    print(f"The local Neo4j is {state}; its folder is {server.folder}.")
    if configured_address():
        print("NEO4J_URI is set, so other commands use that server instead.")


def _is_log(given: str) -> bool:
    """A name that is both a folder here and a run means the run, if its server is up anyway."""
    from gflowstate.database.catalogue import find_run
    from gflowstate.database.connection import connect

    path = Path(given)
    if not path.is_dir() or path.name != given:
        return path.exists() or (path.parent.name != "" and path.parent.is_dir())
    try:
        return find_run(connect(start=False), given) is None
    except GFlowStateError:
        return True


def _source_of(name: str) -> str | None:
    from gflowstate.database.catalogue import list_runs
    from gflowstate.database.connection import connect

    return next((info.source for info in list_runs(connect()) if info.name == name), None)


def _report(summary: "Summary", notes: list[str]) -> None:
    run = summary.run
    validation = f", {run.validation:,} validation objects" if run.validation else ""
    print(
        f"Imported {summary.added:,} new samples into {run.name!r}. It has {run.samples:,} samples, "
        f"{run.steps:,} steps, {run.states:,} states, {run.transitions:,} transitions, "
        f"{run.objects:,} objects{validation}, and iterations {run.first:,} to {run.last:,}.",
        *map(printable, dict.fromkeys(notes)),
        sep="\n",
        flush=True,
    )


def _pairs(given: list[str] | None, option: str) -> dict[str, str]:
    for pair in given or []:
        if pair.find("=") < 1:
            raise InputError(f"{option} takes K=V, not {pair!r}.")
    return dict(pair.split("=", 1) for pair in given or [])


def _values(given: list[str] | None, option: str, texts: Collection[str] = ()) -> dict[str, Any]:
    """As JSON where they are that, except for the names in `texts`."""
    values: dict[str, Any] = _pairs(given, option)
    for name in values.keys() - texts:
        with suppress(ValueError):
            values[name] = json.loads(values[name])
    return values
