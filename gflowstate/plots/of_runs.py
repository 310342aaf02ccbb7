"""Each plot in one line, from a run or an experiment. `iterations` is (first, last)."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis import objects
from gflowstate.analysis.diagnosis.finding import exhibit
from gflowstate.analysis.hexagons import ACROSS
from gflowstate.analysis.projection import Method
from gflowstate.errors import InputError, check_choice
from gflowstate.plots import labels, small_charts, traces, transition_heatmap
from gflowstate.plots.bands import group_curves
from gflowstate.plots.bump_chart import bump_chart
from gflowstate.plots.curves import health_curves
from gflowstate.plots.exhibits import exhibit_chart
from gflowstate.plots.hexagon_map import difference_map, hexagon_map
from gflowstate.plots.object_scatter import object_scatter, scatter_table
from gflowstate.plots.plane import Plane
from gflowstate.plots.sources import Comparison, Experiment, Graph, Run
from gflowstate.plots.trade_off import Objective, trade_off

HEATMAP_COLUMNS = 200
HOVER_CHARACTERS = 100


def ranking(
    run: Run,
    metric: str = "reward",
    top: int = 20,
    lowest: bool = False,
    cumulative: bool = True,
    iterations: Any = None,
) -> go.Figure:
    """The best objects' ranks over iterations, as in `run.ranking`.

    Example:
        >>> plots.ranking(run, "loss", top=5)
    """
    columns = (run := run.pinned()).snapshot().columns
    ranks, span = run.ranking(metric, top, lowest, cumulative, iterations), columns.span(iterations)
    samples = columns.within(span)[["iteration", "object"]].rename(columns={"object": "line"})
    ranks = ranks.assign(key=columns.objects[ranks["object"]])
    return _standalone(bump_chart(ranks, samples, span, cumulative), run)


def projection(
    run: Run,
    metric: str = "reward",
    across: int = ACROSS,
    neighbours: Method = None,
    iterations: Any = None,
) -> go.Figure:
    """Hexagons, coloured by a column of `run.bins`. It uses PCA unless `neighbours` is given.

    Example:
        >>> plots.projection(run, "loss")
    """
    bins = (run := run.pinned()).bins(iterations, across, neighbours)
    check_choice("metric", metric, bins.columns.drop(["bin", "x", "y"]))
    figure = hexagon_map(bins, metric, run.plane(across, neighbours))
    values = list(map(labels.number, bins[metric]))
    return _standalone(
        figure.update_traces({"text": values, "hoverinfo": "text"}, {"name": "bins"})
    )


def scatter(
    run: Run, size_by: str = "reward", neighbours: Method = None, iterations: Any = None
) -> go.Figure:
    """A point per object, coloured by when it was first sampled.

    Example:
        >>> plots.scatter(run)
    """
    columns = (run := run.pinned()).snapshot().columns
    check_choice("size_by", size_by, ["reward", "log_reward", "loss", *columns.metrics])
    span, places = columns.span(iterations), run.projection(neighbours).assign(key=columns.objects)
    table = scatter_table(places, columns.within(span), columns.validation, size_by)
    plane = run.plane(ACROSS, neighbours)
    return _standalone(object_scatter(table.dropna(subset="x"), size_by, plane, span), run)


def heatmap(
    run: Run,
    metric: str = "probability",
    direction: str = "forward",
    limit: int = 25,
    iterations: Any = None,
    **options: Any,
) -> go.Figure:
    """The transitions that `run.transitions` ranks first, over iterations.

    Example:
        >>> plots.heatmap(run, "change")
    """
    graph, columns = _graph(run := run.pinned()), run.snapshot().columns
    ranked = graph.transitions(metric, direction, limit=limit, iterations=iterations, **options)
    if ranked.empty:
        return _standalone(traces.notice("No transition is ranked in this range."))
    span, field = columns.span(iterations), "log_pf" if direction == "forward" else "log_pb"
    edges = transition_heatmap.column_edges(columns.within(span)["iteration"], HEATMAP_COLUMNS)
    found = run.snapshot().index.histories(ranked["transition"].to_numpy(), span)
    cells = transition_heatmap.history_cells(found, ranked["value"], metric, field, edges)
    names = transition_heatmap.transition_names(ranked, 30, run.snapshot().environment.move_name)
    rows = pd.DataFrame({"label": names, "token": ""})
    rows["rank"] = options.get("offset", 0) + 1 + rows.index
    scale = transition_heatmap.colour_scale(metric, cells.values)
    title = labels.transition_label(metric, direction)
    return _standalone(transition_heatmap.transition_heatmap(rows, cells, scale, title))


def history(run: Run, source: str, target: str | None = None, **options: Any) -> go.Figure:
    """One transition's forward and backward probabilities, as in `run.history`.

    Example:
        >>> plots.history(run, "[0, 0]", "[1, 0]")
    """
    return _standalone(small_charts.probabilities(_graph(run).history(source, target, **options)))


def proportion(run: Run, iterations: Any = None) -> go.Figure:
    """log P_F − log P_B against log R. A perfect sampler's dots lie on a line of slope 1.

    Example:
        >>> plots.proportion(run, iterations=(1_000, None))
    """
    columns = run.snapshot().columns
    return _standalone(small_charts.proportion(columns.within(columns.span(iterations))))


def health(run: Run, iterations: Any = None, window: int | None = None) -> go.Figure:
    """The curves of `run.health`, with discoveries and collapses marked.

    Example:
        >>> plots.health(run)
    """
    found = (run := run.pinned()).diagnosis(iterations)
    table = run.health(iterations, window)
    return _standalone(health_curves(table, run.name, 3, found.findings, found.on_policy))


def evidence(run: Run, finding: int = 0, iterations: Any = None) -> go.Figure:
    """The picture behind one row of `run.diagnose`.

    Example:
        >>> plots.evidence(run, 0)
    """
    findings = run.diagnosis(iterations).findings
    if not 0 <= finding < len(findings) or not (picture := findings[finding].exhibit):
        return _standalone(traces.notice(f"There is no finding {finding} with a picture."))
    return _standalone(exhibit_chart(picture, findings[finding].first))


def curves(
    runs: Run | Experiment, *columns: str, against: str = "iteration", **definitions: Any
) -> go.Figure:
    """A panel per column of `curves`, against `iteration` or `samples`; by default the figures.

    Each group of an experiment is its mean, with a band from its lowest run to its highest.

    Example:
        >>> plots.curves(run, "ess", "modes")
    """
    if isinstance(runs, Experiment):
        table = runs.run_curves(**definitions)
    else:
        table = runs.curves(**definitions).assign(run=runs.name, group=runs.name)
    return _standalone(group_curves(table, columns, against, 3))


def actions(run: Run, column: str = "bias", limit: int = 20, **options: Any) -> go.Figure:
    """A column of `run.actions`, for the actions in which it is furthest from 0.

    Example:
        >>> plots.actions(run, "reward_effect")
    """
    table = run.actions(**options)
    check_choice("column", column, table.columns.drop("action"))
    table = table.dropna(subset=column).sort_values(column, key=abs, ascending=False)[:limit]
    return _bars(column, {"Action": table["action"], column: table[column]})


def parts(run: Run, limit: int = 12, iterations: Any = None) -> go.Figure:
    """Each part's share of the samples, beside its share of the target.

    Example:
        >>> plots.parts(run)
    """
    table = run.parts(limit, iterations)
    shares = {"Part": table["part"], "sampled": table["share"], "target": table["target_share"]}
    return _bars("Share", shares)


def pareto(run: Run, x: str, y: str, iterations: Any = None) -> go.Figure:
    """Two metrics of the objects, with their Pareto front. A leading `-` means less is better.

    Example:
        >>> plots.pareto(run, "reward", "-log_z")
    """
    columns = (run := run.pinned()).snapshot().columns
    axes = []
    for given in (x, y):
        name = given.removeprefix("-")
        check_choice("An objective", name, ["reward", "log_reward", *columns.metrics])
        axes.append(Objective(objects.column_of(name), labels.label(name), name != given))
    table = run.best(None, iterations=iterations, novelty=False)
    return _standalone(
        trade_off(table.assign(key=columns.objects[table["object"]]), axes[0], axes[1]), run
    )


def difference(pair: Comparison, across: int = ACROSS) -> go.Figure:
    """Where one of two runs samples more than the other. `pair` is from `compare(a, b)`.

    Example:
        >>> plots.difference(compare(run, run, (0, 1_000), (4_000, None)))
    """
    plane = Plane(pair.grid(across), pair.points()[0], pair.axes())
    return _standalone(difference_map(pair.bins(across), plane))


def _bars(title: str, table: dict[str, Any]) -> go.Figure:
    if not len(next(iter(table.values()))):
        return _standalone(traces.notice("There is nothing to show in this range."))
    return _standalone(exhibit_chart(exhibit("bars", title, table)))


def _graph(run: Run) -> Graph:
    if not isinstance(run, Graph):
        raise InputError("This plot needs an imported run: use open_run, not read_log.")
    return run


def _standalone(figure: go.Figure, run: Run | None = None) -> go.Figure:
    """Outside the app, Plotly itself must show notices, and what a point stands for."""
    if message := (figure.layout.meta or {}).get("notice"):
        figure.add_annotation(text=message, showarrow=False, xref="paper", yref="paper")
    for trace in figure.data:
        tokens = trace.customdata
        if run and tokens is not None and len(tokens) and tokens[0].startswith("object:"):
            texts = run.snapshot().columns.texts_of([token.split(":")[1] for token in tokens])
            trace.update(
                text=[labels.escaped(t, HOVER_CHARACTERS) for t in texts], hoverinfo="text"
            )
    return figure.update_layout(dragmode="zoom", height=max(420, figure.layout.height or 0))
