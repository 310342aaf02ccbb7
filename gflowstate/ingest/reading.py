"""Carries out a plan as far as the run's columns. Nothing is written."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from gflowstate.analysis.columns import METRIC, Columns
from gflowstate.analysis.statistics import spaced
from gflowstate.database.blocks import Stored
from gflowstate.database.catalogue import RunInfo
from gflowstate.environments import registry
from gflowstate.environments.recognition import recognise
from gflowstate.errors import InputError, shorten
from gflowstate.ingest import matching, summary, validation_files
from gflowstate.ingest.choices import EARLIER_VALIDATION, Choices, Request, ValidationFile
from gflowstate.ingest.columns import read_columns
from gflowstate.ingest.folders import default_name, existing
from gflowstate.ingest.plans import Memory, Plan, plan
from gflowstate.ingest.readers.base import CompletedError
from gflowstate.ingest.source import LogSource
from gflowstate.ingest.summary import Summary
from gflowstate.ingest.validation_files import ValidationSet
from gflowstate.progress import Progress, silent

RECOGNISED_OBJECTS = 500


class EmptyLogError(InputError):
    """The log holds no trajectory yet."""


def run_names(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{number}" for number in count(2))


def read_latest(path: Path, request: Request) -> Summary:
    """The path's last experiment."""
    memory = Memory()
    *earlier, last = plan(existing(path), request, [], run_names(default_name(path)), memory)
    if earlier:
        last.notes.append(
            f"{path} holds {len(earlier) + 1} experiments, and this is the latest. "
            "merge=True, or --merge, pools them."
        )
    return read(last, None, request, memory, silent)


def read(
    plan: Plan, earlier: Stored | None, request: Request, memory: Memory, progress: Progress
) -> Summary:
    """`earlier` is the run to add to, or else the one whose choices and validation files go on."""
    notes = list(plan.notes)
    if plan.old and not plan.is_latest:
        request = replace(request, config={})  # it describes what was run last
    inherited = _inherited(plan, earlier, request)
    if plan.is_other_log and plan.old and (given := Choices.of(plan.old).config):
        notes.append(
            f"The log has changed, so the earlier --config of {', '.join(given)} is dropped."
        )
    choices = replace(inherited.updated(request), family=plan.family or inherited.family)
    sets = _given_set(plan, choices, request, notes)
    if plan.files is None:  # the log was not read by these names
        choices = replace(choices, columns=inherited.columns)
    if earlier and plan.positions is not None:
        base = earlier
    else:
        base = Stored(RunInfo(plan.name), Columns())
        if earlier:
            kept = matching.unmatched(earlier.columns)
            sets[:0] = validation_files.sets_of(kept, choices.validation)
        choices = replace(choices, validation=())
    try:
        columns, cursors, named = _with_log(plan, base, choices, memory, progress, notes)
    except CompletedError as error:
        anew = replace(plan, positions=None, notes=[*plan.notes, f"{error} It was read anew."])
        return read(anew, earlier, request, memory, progress)
    columns = matching.unmatched(columns)
    if plan.is_other_log:  # an upgraded run's rows may be its earlier log's
        sets = [one if one.path else validation_files.without(one, columns) for one in sets]
    for new in sets:
        columns, files = validation_files.with_set(columns, choices.validation, new)
        choices = replace(choices, validation=files)
    columns = _with_settings(columns, plan, choices, request, base)
    environment, recognised = _environment(columns, named, choices, plan.old, notes)
    if (revision := registry.revision(environment)) != choices.matched_by:
        forgotten = {"canonical": Columns().tables["canonical"]}
        columns = replace(columns, tables={**columns.tables, **forgotten})
    columns = matching.matched(columns, environment, progress, notes)
    rewritten = _rewritten(base.columns, columns) + (["validation"] if sets else [])
    if columns.size("validation") and (
        request.validation or columns.size("validation") != base.columns.size("validation")
    ):
        notes += matching.described(columns)
    blocks = {k: v for k, v in json.loads(base.info.blocks).items() if k not in rewritten}
    info = replace(
        summary.counted(base.info, columns),
        source=plan.source,
        cursors=cursors,
        blocks=json.dumps(blocks),
        environment=environment,
        choices=replace(choices, recognised=recognised, matched_by=revision).as_json(),
    )
    before = plan.old.samples if plan.old and not request.replace else 0
    return Summary(Stored(info, columns), max(0, info.samples - before), notes)


def _inherited(plan: Plan, earlier: Stored | None, request: Request) -> Choices:
    if earlier is None:
        return Choices(plan.name)
    info = earlier.info
    choices = Choices.of(info)
    if info.choices == "{}" and EARLIER_VALIDATION in json.loads(info.cursors):
        # Which rows came from a file was not kept, so all outlast --replace, and no file replaces them.
        whole = ValidationFile("", "", 0, earlier.columns.size("validation"))
        choices = replace(choices, validation=(whole,))
    if info.choices == "{}" and plan.is_other_log:
        # Nor was it kept whether the user chose the environment, so the new log's own comes first.
        choices = replace(choices, environment=None)
    if plan.old is None or plan.is_other_log:
        # Settings describe one experiment.
        choices = replace(choices, config={})
    if request.replace and info.source != plan.source:
        choices = replace(choices, columns={})
    return choices


def _given_set(
    plan: Plan, choices: Choices, request: Request, notes: list[str]
) -> list[ValidationSet]:
    """The request's validation file, unless the run has it as it is."""
    if request.validation is None:
        return []
    file = Path(request.validation)
    digest = validation_files.digest_of(file, choices.columns)
    place = validation_files.place(file, plan.source)
    known = (place, digest) in [(old.path, old.digest) for old in choices.validation[-1:]]
    if known and plan.positions is not None:
        return []
    return [validation_files.read_set(file, plan.source, digest, choices.columns, notes)]


def _with_log(
    plan: Plan, base: Stored, choices: Choices, memory: Memory, progress: Progress, notes: list[str]
) -> tuple[Columns, str, str | None]:
    """The columns, the new positions as JSON, and the environment that the log names."""
    if plan.files is None:
        return base.columns, base.info.cursors, None
    paths = {name: file.path for name, file in plan.files.items()}
    source = LogSource(paths, choices.columns, memory.visits)
    columns, named = read_columns(
        source.read(plan.positions or {}),
        base.columns,
        lambda: progress("Checking the log", source.fraction),
    )
    progress("Checking the log", 1.0)
    notes += source.notes.lines() + summary.oddities(columns, base.info.samples)
    if not columns.size("samples"):
        raise EmptyLogError(" ".join([f"{plan.source} holds no trajectories.", *notes]))
    if len(paths) > 1 and not choices.merge:
        without_clocks = [name for name, file in plan.files.items() if file.started is None]
        notes += summary.pooled(columns, paths, without_clocks)
    return columns, json.dumps(source.positions), named


def _with_settings(
    columns: Columns, plan: Plan, choices: Choices, request: Request, base: Stored
) -> Columns:
    logged = (file.header.get("condition") for file in (plan.files or {}).values())
    condition = choices.condition
    if condition is None:
        condition = base.info.condition or next(filter(None, logged), None)
    names = columns.tables["samples"].column_names
    if plan.is_latest and request.condition and METRIC + request.condition not in names:
        metrics = [name.removeprefix(METRIC) for name in names if name.startswith(METRIC)]
        raise InputError(
            f"The samples of {plan.name!r} have no metric {shorten(request.condition)!r} to take "
            f"as their condition. Their metrics: {shorten(', '.join(metrics), 200) or 'none'}."
        )
    config = {**columns.config, **choices.config}
    return replace(columns, config=config, condition_metric=condition or None)


def _environment(
    columns: Columns, named: str | None, choices: Choices, old: RunInfo | None, notes: list[str]
) -> tuple[str | None, bool]:
    """The run's environment, and whether it had to be told from the objects."""
    if choices.environment:
        return choices.environment, False
    # Importing someone's log never runs a file that it points to.
    if named in registry.BUILT_IN or (named and named in registry.names()):
        return named, False
    if named:
        notes.append(
            f"The log names the environment {shorten(named)!r}, which is not installed. "
            "--environment chooses another."
        )
    if old and old.environment and not choices.recognised:
        return old.environment, False
    keys = columns.array("samples", "key")
    texts = columns.texts_of(keys[spaced(len(keys), RECOGNISED_OBJECTS)])
    found = recognise(list(dict.fromkeys(texts)))
    if found and not (old and old.environment == found):
        notes.append(
            f"No environment was named, and the objects look like those of {found!r}, which is "
            "used. `--environment text` takes them as plain text."
        )
    return found, True


def _rewritten(old: Columns, new: Columns) -> list[str]:
    """The tables that have not merely grown, whose stored blocks are of no more use."""

    def differs(name: str, column: str) -> bool:
        return not old.tables[name][column].equals(new.tables[name][column][: old.size(name)])

    compared = (
        ("validation", "key"),
        ("rollouts", "key"),
        ("canonical", "key"),
        ("canonical", "digest"),
    )
    return [name for name, column in compared if differs(name, column)]
