"""Ranks over iterations: one line per object."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from gflowstate.analysis.columns import Span
from gflowstate.analysis.diagnosis import Finding
from gflowstate.analysis.statistics import Floats, Ints
from gflowstate.plots import colours, labels, traces
from gflowstate.plots.colours import Scale
from gflowstate.plots.distinct import distinct_labels
from gflowstate.plots.traces import Trace

DRAWN_RANKS = 6_000
MARK_POOLS = 70
COLOUR_STEPS = 16
STAR_WIDTH = 0.04
"""As a share of the range."""
STAR_RANK, DATE_RANK = -0.3, 0.6
BAR_PIXELS = 72


def bump_chart(
    ranks: pd.DataFrame,
    samples: pd.DataFrame,
    span: Span,
    cumulative: bool = True,
    milestones: Sequence[Finding] = (),
    pictures: Mapping[str, Mapping[str, str]] | None = None,
    enlarged: bool = False,
) -> go.Figure:
    """`ranks` has iteration, rank, state, its key, and the line that it belongs to.

    `samples` has the iteration and line of those in `span`, and may flag some as `selected`.
    The app draws the final states' `pictures` in place of their labels, where there is room.
    """
    if ranks.empty:
        return traces.notice("Nothing is ranked in this range.")
    top, scale = int(ranks["rank"].max()), Scale.of_iterations(span)
    entered = ranks.groupby("line")["iteration"].transform("min")
    ranks = ranks.assign(shade=np.round(scale.position(entered) * COLOUR_STEPS) / COLOUR_STEPS)
    ranks = _pooled(ranks, span, top)
    times = ranks["iteration"].unique()
    ranks = ranks.assign(column=np.searchsorted(times, ranks["iteration"]))
    samples = samples[samples["line"].isin(ranks["line"].unique())]
    if selecting := "selected" in samples:
        samples = samples[samples["selected"]]

    data = [traces.colour_bar()]
    for (lit, _), part in ranks.groupby([ranks["line"].isin(samples["line"].unique()), "shade"]):
        x, y = _paths(part, times, span, top if cumulative else None)
        line = traces.lines(x, y, scale.at(part["shade"].iloc[0]), 3 if lit and selecting else 1.6)
        data.append(line | ({"name": "lit"} if lit else {"name": "dim", "opacity": 0.25}))
    named = {t: m for t, m in tokens(milestones).items() if span[0] <= m.first <= span[1]}
    marks = named.values()
    data += [*_targets(ranks, samples, times, span), *_milestones(named, span)]

    final = ranks[ranks["column"] == len(times) - 1]
    names = distinct_labels(final["state"], 60 if enlarged else 26)
    width = 26 + round(6.3 * max(map(len, names.values())))
    if pictures:
        width = max(width, 380 if enlarged else 250)
    sampled = set(samples["line"].unique())
    ends = [
        {
            "rank": end["rank"],
            "item": f"object:{end['key']}",
            "label": names[end["state"]],
            "picture": (pictures or {}).get(end["state"]),
            "dim": selecting and end["line"] not in sampled,
        }
        for end in final.to_dict("records")
    ]
    final = final[:: -(-top // 34)]
    room = 0.01 * max(span[1] - span[0], 50)
    axis = scale.plotly("Iteration when first ranked")
    axis["colorbar"] |= {"xref": "container", "x": 1, "xanchor": "right"}
    left_edge = {"xref": "paper", "yref": "paper", "x": 0, "y": 0.5, "xanchor": "right"}
    return traces.figure(
        data,
        xaxis={
            "title": {"text": "Iteration"},
            "range": [span[0] - room, span[1] + room / 2],
            "showgrid": False,
        },
        yaxis={
            "range": [top + (1 if pictures else 0.7), STAR_RANK - top / 40],
            "side": "right",
            "tickvals": final["rank"],
            "ticktext": [
                f"{rank}  {labels.escaped(names[state], 60)}"
                for rank, state in zip(final["rank"], final["state"], strict=True)
            ],
            "tickfont": {"size": 10},
            "showgrid": False,
            "automargin": False,
        },
        annotations=[{"text": "Rank", "textangle": -90, "showarrow": False, **left_edge}],
        margin={"l": 22, "t": 22, "r": BAR_PIXELS + width},
        meta={"ends": {"width": width, "items": ends}},
        shapes=[traces.dotted_line(m.first, colours.GREY, y0=DATE_RANK, y1=top + 1) for m in marks],
        coloraxis=axis,
        dragmode="select",
    )


def tokens(milestones: Sequence[Finding]) -> dict[str, Finding]:
    """Several may share their kind and date."""
    return {f"finding:{m.kind}:{m.first}:{n}": m for n, m in enumerate(milestones)}


def _pooled(ranks: pd.DataFrame, span: Span, top: int) -> pd.DataFrame:
    """If ranks change too often to draw, those at the end of equally wide pools."""
    if len(ranks) <= DRAWN_RANKS:
        return ranks
    changes = ranks["iteration"].unique()
    ends = np.append(np.diff(traces.pool(changes, span, DRAWN_RANKS // top)) > 0, True)
    return ranks[ranks["iteration"].isin([changes[0], *changes[ends]])]


def _paths(
    ranks: pd.DataFrame, times: Ints, span: Span, floor: int | None
) -> tuple[Floats, Floats]:
    """All these lines as one: level between changes, sloping into each, with gaps between lines."""
    ranks = ranks.sort_values(["line", "column"])
    line, column, rank = (ranks[name].to_numpy() for name in ("line", "column", "rank"))
    start, end = times[column], np.append(times[1:], span[1])[column]
    is_last = column == len(times) - 1
    goes_on = np.append((np.diff(line) == 0) & (np.diff(column) == 1), False)
    slope = np.where(is_last, 0, np.minimum(0.7 * (end - start), (span[1] - span[0]) / 80))
    # A line that is displaced drops out of the chart.
    falls = ~goes_on & ~is_last & (floor is not None)
    level = goes_on & (np.roll(rank, -1) == rank)
    gap = np.full(len(rank), np.nan)
    x = np.column_stack([start, end - slope, end, gap])
    y = np.column_stack([rank, rank, np.full(len(rank), (floor or 0) + 1), gap])
    used = np.column_stack([~np.roll(level, 1), ~level, falls, ~goes_on])
    return traces.rounded(x[used], 2), y[used]


def _targets(ranks: pd.DataFrame, samples: pd.DataFrame, times: Ints, span: Span) -> list[Trace]:
    """Marks where a ranked object was sampled, and unseen points along every line to point at."""
    sampled = samples[["line", "iteration"]].assign(
        pool=traces.pool(samples["iteration"], span, MARK_POOLS),
        column=np.searchsorted(times, samples["iteration"], side="right") - 1,
    )
    places = ranks[["line", "column", "rank", "shade", "key"]]
    marks = sampled.drop_duplicates(["line", "pool", "column"]).merge(places)
    marks = marks.drop_duplicates(["line", "pool"])
    ticks = np.linspace(span[0], span[1], 36).round()
    columns = np.searchsorted(times, ticks, side="right") - 1
    along = pd.DataFrame({"iteration": ticks, "column": columns}).merge(places)
    along = pd.concat([along, ranks.drop_duplicates("line")])

    def trace(name: str, part: pd.DataFrame, style: Trace) -> Trace:
        tokens = traces.tokens("object", part["key"])
        return traces.markers(part["iteration"], part["rank"], style, tokens, name=name)

    return [
        # Undrawn points can still be pointed at.
        trace("along", along, {"size": 8, "opacity": 0, "maxdisplayed": 1}),
        trace("sampled", marks, {"size": 5, "color": marks["shade"], "coloraxis": "coloraxis"}),
    ]


def _milestones(named: dict[str, Finding], span: Span) -> list[Trace]:
    """Those that would overlap stand side by side, each joined to the dotted line at its date."""
    named = dict(sorted(named.items(), key=lambda item: item[1].first))
    findings = named.values()
    style = {
        "size": 11,
        "symbol": ["star" if finding.kind == "discovery" else "x" for finding in findings],
        "color": [colours.MILESTONES[finding.kind] for finding in findings],
    }
    steps = np.arange(len(named)) * (span[1] - span[0]) * min(STAR_WIDTH, 1 / max(1, len(named)))
    x = np.maximum.accumulate([finding.first for finding in findings] - steps)
    x = np.minimum(x, span[1] - steps.max(initial=0)) + steps
    y = np.full(len(x), STAR_RANK)
    joins = np.column_stack([[finding.first for finding in findings], x, y * np.nan]).ravel()
    return [
        traces.lines(joins, np.tile([DATE_RANK, STAR_RANK, np.nan], len(x)), colours.GREY, 1),
        traces.markers(x.round(2), y, style, list(named), name="milestones", cliponaxis=False),
    ]
