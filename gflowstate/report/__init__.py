"""One HTML file about one run or many, which opens with nothing installed and no network."""

import base64
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined
from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from gflowstate.analysis.figures import Definitions
from gflowstate.errors import InputError
from gflowstate.experiment import Experiment
from gflowstate.log import LoggedRun
from gflowstate.plots import tables
from gflowstate.plots.bands import group_curves
from gflowstate.plots.labels import abridge

BEST_OBJECTS = 10
OPEN_RUNS = 3
"""Of more runs, each one's section starts folded."""
DIFFERENCES = 8
STATE_CHARACTERS = 300
SHOWN_METRICS = 4


def check_destination(out: Path) -> None:
    """Since runs and the file are named side by side, a slip could overwrite a log."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report's name ends in .html, unlike {out.name!r}.")
    if not out.parent.is_dir():
        raise InputError(f"The folder {out.parent} does not exist.")


def write_report(runs: Experiment | LoggedRun, out: str | Path, **definitions: Any) -> None:
    """Write the verdicts, findings, figures and best objects to `out`.

    Args:
        definitions: As for a run's `summary`.

    Example:
        >>> write_report(open_runs("lr*"), "report.html", k=100)
    """
    check_destination(Path(out))
    experiment = runs if isinstance(runs, Experiment) else Experiment.of([runs])
    summary, sections = experiment.summary(**definitions), []
    for place, name in enumerate(experiment.members, 1):
        sections.append(_section(experiment[name]))
        experiment.progress("Describing runs", place / len(experiment))
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        files(__name__).joinpath("report.html").read_text("utf-8")
    )
    is_grouped = len(experiment.groups) < len(experiment)
    page = template.render(
        title=sections[0]["name"] if len(sections) == 1 else f"{len(sections):,} runs",
        overview=tables.html(tables.overview(summary)),
        groups=tables.html(tables.by_group(summary)) if is_grouped else "",
        reasons=tables.reasons(summary),
        definitions=tables.described(Definitions(**definitions)),
        contrast=_contrast(experiment, definitions),
        curves=_curves(experiment, definitions),
        sections=sections,
        is_open=len(sections) <= OPEN_RUNS,
        plotly=get_plotlyjs(),
    )
    Path(out).write_text(page, "utf-8", errors="replace")


def _curves(experiment: Experiment, definitions: dict[str, Any]) -> list[tuple[str, str]]:
    """A figure per environment, as JSON."""
    return [
        (name, to_json_plotly(group_curves(part.run_curves(**definitions))))
        for name, part in experiment.by_environment().items()
    ]


def _contrast(experiment: Experiment, definitions: dict[str, Any]) -> dict[str, Any] | None:
    if len(experiment.groups) != 2 or len(experiment.by_environment()) > 1:
        return None
    found = experiment.contrast(**definitions)
    shown = {
        "Figures": found.figures,
        "Actions: uses per trajectory": found.actions[:DIFFERENCES],
        "Parts: share of samples": found.parts[:DIFFERENCES],
    }
    return {
        "a": found.a,
        "b": found.b,
        "sentences": found.sentences,
        "tables": {n: tables.html(tables.sides(table)) for n, table in shown.items() if len(table)},
    }


def _section(run: LoggedRun) -> dict[str, Any]:
    environment, best = run.snapshot().environment, run.best(BEST_OBJECTS)
    numbers = best.columns.drop(
        ["rank", "state", "object", "reward", "log_reward", "first", "samples"]
    )
    cards = []
    for row in best.to_dict("records"):
        picture = environment.render(row["state"])
        # As an image, an SVG runs none of its scripts.
        image = base64.b64encode(picture.content.encode(errors="replace")).decode()
        reward = "reward" if 0 < row["reward"] < float("inf") else "log_reward"
        facts = [reward, "first", "samples", *numbers[:SHOWN_METRICS]]
        text = row["state"] if picture.is_svg else picture.content
        cards.append(
            {
                "rank": row["rank"],
                "image": image if picture.is_svg else "",
                "text": text if len(text) <= STATE_CHARACTERS else abridge(text, STATE_CHARACTERS),
                "facts": {name: tables.cell(row[name]) for name in facts},
            }
        )
    diagnosis = run.diagnosis()
    environment.report()
    settings = pd.DataFrame({"Setting": list(run.config), "Value": map(str, run.config.values())})
    return {
        "name": run.info.name,
        "info": run.info,
        "diagnosis": diagnosis,
        "cards": cards,
        "settings": tables.html(settings) if run.config else "",
    }
