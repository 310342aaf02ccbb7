"""The Sample Ranking: a bump chart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gflowstate.analysis.diagnosis import Finding
from gflowstate.analysis.statistics import Ints
from gflowstate.queries.snapshot import Snapshot, Span
from gflowstate.ui import colours
from gflowstate.ui.colours import Scale
from gflowstate.ui.figures import common
from gflowstate.ui.figures.common import Figure, Trace

DRAWN_RANKS = 6_000
MARK_POOLS = 70
COLOUR_STEPS = 16


def pooled(ranks: pd.DataFrame, span: Span, top: int) -> pd.DataFrame:
    """If ranks change too often to draw, those at the end of equally wide pools."""
    changes = ranks["iteration"].unique()
    if len(ranks) <= DRAWN_RANKS:
        return ranks
    pools = common.pool(changes, span, DRAWN_RANKS // top)
    return ranks[
        ranks["iteration"].isin([changes[0], *changes[np.append(np.diff(pools) > 0, True)]])
    ]


def bump_chart(
    snapshot: Snapshot,
    ranks: pd.DataFrame,
    samples: pd.DataFrame,
    selected: Ints | None,
    span: Span,
    cumulative: bool,
    milestones: Sequence[Finding],
) -> Figure:
    """`samples` are those in range, with the `line` that each belongs to."""
    top = int(ranks["rank"].max())
    scale = Scale(span[0], max(span[1], span[0] + 1))
    entered = ranks.groupby("line")["iteration"].transform("min")
    ranks = ranks.assign(shade=np.round(scale.position(entered) * COLOUR_STEPS) / COLOUR_STEPS)
    ranks = pooled(ranks, span, top)
    times = ranks["iteration"].unique()
    ranks = ranks.assign(column=np.searchsorted(times, ranks["iteration"]))
    own = samples[samples["line"].isin(ranks["line"].unique())]
    chosen = own if selected is None else own[np.isin(own["sample"], selected, kind="table")]
    lit = ranks["line"].isin(chosen["line"].unique())

    data = [common.colour_bar()]
    for (is_lit, _), part in ranks.groupby([lit, "shade"]):
        x, y = _paths(part, times, span, top if cumulative else None)
        width = 3 if is_lit and selected is not None else 1.6
        data.append(
            common.lines(
                x,
                y,
                scale.at(part["shade"].iloc[0]),
                width,
                opacity=1 if is_lit else 0.18,
                name="lit" if is_lit else "dim",
            )
        )
    data += _targets(snapshot, ranks, chosen, times, span)

    final = ranks[ranks["column"] == len(times) - 1][:: -(-top // 34)]
    labels = [
        f"{rank}  {common.text(state, 22)}"
        for rank, state in zip(final["rank"], final["state"], strict=True)
    ]
    room = 0.01 * max(span[1] - span[0], 50)
    marks = [m for m in milestones if span[0] <= m.first <= span[1]]
    data.append(_milestones(marks))
    axis = scale.plotly("Iteration when first ranked")
    axis["colorbar"] |= {"xref": "container", "x": 1, "xanchor": "right"}
    layout = {
        "xaxis": {
            "title": {"text": "Iteration"},
            "range": [span[0] - room, span[1] + room],
            "showgrid": False,
        },
        "yaxis": {
            "range": [top + 0.7, -top / 22 - 0.2],
            "side": "right",
            "tickvals": final["rank"].tolist(),
            "ticktext": labels,
            "tickfont": {"size": 10},
            "showgrid": False,
            "automargin": False,
        },
        "annotations": [
            {
                "text": "Rank",
                "textangle": -90,
                "xref": "paper",
                "yref": "paper",
                "x": 0,
                "y": 0.5,
                "xanchor": "right",
                "showarrow": False,
            }
        ],
        "margin": {
            "l": 22,
            "r": 85 + 7 * min(25, 4 + max(len(common.abridge(s, 22)) for s in final["state"])),
        },
        "shapes": [
            {
                "type": "line",
                "x0": m.first,
                "x1": m.first,
                "y0": 0.5,
                "y1": top + 1,
                "line": {"dash": "dot", "width": 1, "color": colours.UNDEFINED},
            }
            for m in marks
        ],
        "coloraxis": axis,
        "dragmode": "select",
        "uirevision": f"{snapshot.info.graph} {span[0]}",
    }
    return common.figure(data, layout)


def token(finding: Finding) -> str:
    return f"finding:{finding.kind}:{finding.first}:{finding.last}"


def _paths(
    ranks: pd.DataFrame, times: Ints, span: Span, floor: int | None
) -> tuple[np.ndarray, np.ndarray]:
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
    x = np.column_stack([start, end - slope, end, np.full(len(rank), np.nan)])
    y = np.column_stack(
        [rank, rank, np.full(len(rank), (floor or 0) + 1), np.full(len(rank), np.nan)]
    )
    used = np.column_stack([~np.roll(level, 1), ~level, falls, ~goes_on])
    return common.rounded(x[used], 2), y[used]


def _targets(
    snapshot: Snapshot, ranks: pd.DataFrame, samples: pd.DataFrame, times: Ints, span: Span
) -> list[Trace]:
    """Marks where a ranked object was sampled, and unseen points along every line to point at."""
    sampled = samples[["line", "iteration"]].assign(
        pool=common.pool(samples["iteration"], span, MARK_POOLS),
        column=np.searchsorted(times, samples["iteration"], side="right") - 1,
    )
    places = ranks[["line", "column", "rank", "shade", "object"]]
    marks = (
        sampled.drop_duplicates(["line", "pool", "column"])
        .merge(places)
        .drop_duplicates(["line", "pool"])
    )
    ticks = np.linspace(span[0], span[1], 36).round()
    along = pd.DataFrame(
        {"iteration": ticks, "column": np.searchsorted(times, ticks, side="right") - 1}
    ).merge(places)
    along = pd.concat([along, ranks.drop_duplicates("line")])
    styles: tuple[Trace, Trace] = (
        {"size": 8, "opacity": 0, "maxdisplayed": 1},  # undrawn points can still be pointed at
        {"size": 5, "color": marks["shade"].to_numpy(), "coloraxis": "coloraxis"},
    )
    return [
        common.markers(
            part["iteration"].to_numpy(),
            part["rank"].to_numpy(),
            style,
            common.tokens("object", snapshot.keys[part["object"]]),
            name=name,
        )
        for name, part, style in zip(("along", "sampled"), (along, marks), styles, strict=True)
    ]


def _milestones(findings: Sequence[Finding]) -> Trace:
    good = [finding.kind == "discovery" for finding in findings]
    style = {
        "size": 11,
        "symbol": ["star" if g else "x" for g in good],
        "color": [colours.CATEGORIES[1] if g else colours.DIVERGING[-1] for g in good],
    }
    names = list(map(token, findings))
    return common.markers(
        [f.first for f in findings],
        [-0.3] * len(findings),
        style,
        names,
        name="milestones",
        cliponaxis=False,
    )
