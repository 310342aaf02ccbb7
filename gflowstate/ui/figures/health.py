"""Health curves, for one run or several overlaid."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gflowstate.analysis.diagnosis import Finding
from gflowstate.ui import colours
from gflowstate.ui.figures import common
from gflowstate.ui.figures.common import Figure

TITLES = {
    "loss": "Mean loss",
    "reward": "Mean reward",
    "top_reward": "Mean reward of the 10 best objects",
    "objects": "Distinct objects",
    "new_objects": "New objects",
    "effective_objects": "Effective number of objects",
    "correlation": "Correlation of log P_F − log P_B with log R",
    "correlation_forward": "Correlation of log P_F alone with log R",
    "correlation_validation": "Correlation on the validation set",
    "slope": "Slope on log R (1 is proportional)",
    "d_variance": "Variance of log P_F − log P_B − log R",
    "log_z": "Estimate of log Z (assumes on-policy)",
    "reward_covered": "Validation reward in sampled bins",
    "total_variation": "Distance to the target (assumes on-policy)",
}


def available(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    names = [name for name in TITLES if any(table[name].notna().any() for table in tables.values())]
    return [name for name in names if name != "correlation_forward" or "correlation" not in names]


def curves(
    tables: Mapping[str, pd.DataFrame], columns: int, marks: Sequence[Finding] = ()
) -> Figure:
    names = available(tables)
    rows = -(-len(names) // columns)
    layout: dict[str, Any] = {
        "grid": {
            "rows": rows,
            "columns": columns,
            "pattern": "independent",
            "xgap": 0.16,
            "ygap": 0.38,
        },
        "annotations": [],
        "shapes": [],
        "showlegend": len(tables) > 1,
        "legend": {"orientation": "h", "x": 0, "yref": "container", "y": 1, "yanchor": "top"},
        "margin": {"t": 56 if len(tables) > 1 else 26},
        "uirevision": "health",
    }
    data = []
    for index, name in enumerate(names):
        suffix = str(index + 1) if index else ""
        x, y = f"x{suffix}", f"y{suffix}"
        for number, (run, table) in enumerate(tables.items()):
            known = table[table[name].notna()] if name == "correlation_validation" else table
            colour = colours.CATEGORIES[number % len(colours.CATEGORIES)]
            middle = ((known["first"] + known["last"]) / 2).to_numpy()
            style = {
                "mode": "lines+markers",
                "marker": {"size": 3},
                "hoverinfo": "x+y",
                "xaxis": x,
                "yaxis": y,
            }
            data.append(
                common.lines(
                    middle,
                    known[name].to_numpy(),
                    colour,
                    name=common.text(run),
                    legendgroup=str(number),
                    showlegend=not index,
                )
                | style
            )
        values = pd.concat([table[name] for table in tables.values()])
        scale = colours.Scale.over(values)
        log = scale.log and name in ("loss", "d_variance", "reward", "top_reward")
        layout[f"yaxis{suffix}"] = {
            "type": "log" if log else "linear",
            "exponentformat": "power",
            "nticks": 5,
        } | ({"dtick": max(1, round(np.log10(scale.high / scale.low) / 4))} if log else {})
        layout[f"xaxis{suffix}"] = {
            "title": {"text": "Iteration" * (index + columns >= len(names))},
            "showgrid": False,
        } | ({"matches": "x"} if index else {})
        layout["annotations"].append(
            {
                "text": TITLES[name],
                "xref": f"{x} domain",
                "yref": f"{y} domain",
                "x": 0,
                "y": 1,
                "xanchor": "left",
                "yanchor": "bottom",
                "showarrow": False,
            }
        )
        layout["shapes"] += [
            {
                "type": "line",
                "xref": x,
                "yref": f"{y} domain",
                "x0": mark.first,
                "x1": mark.first,
                "y0": 0,
                "y1": 1,
                "line": {
                    "dash": "dot",
                    "width": 1,
                    "color": colours.CATEGORIES[1]
                    if mark.kind == "discovery"
                    else colours.DIVERGING[-1],
                },
            }
            for mark in marks
        ]
    return common.figure(data, layout, height=150 * rows + 60)
