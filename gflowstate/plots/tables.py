"""Summaries of runs as tables and sentences for people: in HTML, and in LaTeX."""

import re
from html import escape
from typing import Any

import pandas as pd

from gflowstate.analysis import seeds
from gflowstate.analysis.figures import FIGURES, Definitions
from gflowstate.plots import labels

ROUNDING = 1e-9
UNDEFINED = "–"
NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"
"""These classes stop a notebook from reading `$` as the start of a formula."""
LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # else they would belong to the row's \\
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    UNDEFINED: "--",
}
HEADS = {
    name: name.capitalize()
    for name in ("run", "group", "runs", "verdict", "warnings", "samples", "sampling")
}
HEADS["target_samples"] = "Samples for L1 and JS"
HEADS |= {name: figure.label for name, figure in FIGURES.items()}


def overview(summary: pd.DataFrame) -> pd.DataFrame:
    """Of an experiment's summary: the figures that any run has, and the settings that differ."""
    settings = {
        name: summary[name].map(seeds.written, na_action="ignore")
        for name in summary.columns
        if name.startswith("config.")
    }
    figures = [name for name in FIGURES if summary[name].notna().any()]
    table = summary[["run", "group", "verdict", "warnings", "samples", *figures]]
    if "l1" in figures and "target_samples" in summary:
        table = table.assign(target_samples=summary["target_samples"].astype("Int64"))
    if (is_off := summary["on_policy"].eq(False)).any():
        table = table.assign(sampling=is_off.map({True: "off-policy", False: ""}))
    differing = {
        name: summary[name] if pd.api.types.is_numeric_dtype(summary[name]) else texts
        for name, texts in settings.items()
        if texts.nunique(dropna=False) > 1
    }
    table = pd.concat([table, pd.DataFrame(differing, table.index)], axis=1)
    return table.drop(columns="group") if table["group"].equals(table["run"]) else table


def by_group(summary: pd.DataFrame) -> pd.DataFrame:
    """Each figure as its mean ± its standard deviation over the group's runs."""

    def spread(values: "pd.Series[float]") -> str:
        return _plus_minus(values.mean(), values.std())

    def verdicts(values: "pd.Series[str]") -> str:
        return ", ".join(f"{n} {verdict}" for verdict, n in values.value_counts().items())

    summary = seeds.of_policies(summary)
    figures = {name: (name, spread) for name in FIGURES if summary[name].notna().any()}
    groups = summary.groupby("group", sort=False)
    return groups.agg(runs=("run", "size"), verdict=("verdict", verdicts), **figures).reset_index()


def sides(contrast: pd.DataFrame) -> pd.DataFrame:
    """One of a Contrast's tables, as texts."""
    kind = str(contrast.columns[0])
    table = pd.DataFrame({kind.capitalize(): contrast[kind]})
    if kind == "figure":
        table["Figure"] = contrast[kind].map(heading)
    for side in "ab":
        table[side.upper()] = list(map(_plus_minus, contrast[side], contrast[f"spread_{side}"]))
    if kind == "figure":
        table["Better"] = contrast["better"].map({"a": "A", "b": "B"}).fillna(UNDEFINED)
    words = {True: "beyond", False: "within"}
    table["Spread"] = [UNDEFINED if pd.isna(x) else words[x] for x in contrast["beyond_spread"]]
    return table


def _plus_minus(mean: float, spread: float) -> str:
    if pd.isna(spread):
        return cell(mean)
    return f"{cell(mean)} ± {spread if spread > ROUNDING * abs(mean) else 0:.2g}"


def described(definitions: Definitions) -> str:
    modes = "Modes are peaks of the reward or, where objects do not recur, rewarding parts."
    if definitions.threshold is not None:
        apart = f", at least {definitions.distance:g} apart" if definitions.distance else ""
        modes = f"Modes are objects with a reward of at least {definitions.threshold:g}{apart}."
    objectives = ", ".join(definitions.objectives)
    volume = f" The hypervolume is of {objectives}." if objectives else ""
    return f"Top-k figures are of the {definitions.k:,} best objects. {modes}{volume}"


def reasons(summary: pd.DataFrame) -> list[str]:
    """Why figures are undefined: a line per reason, which names the runs unless it holds for all."""
    cases: dict[str, tuple[dict[str, None], dict[str, None]]] = {}
    for run, undefined in zip(summary["run"], summary["undefined"], strict=True):
        for name, reason in undefined.items():
            figures, runs = cases.setdefault(reason, ({}, {}))
            figures[FIGURES[name].label] = runs[run] = None
    lines = []
    for reason, (figures, runs) in cases.items():
        whose = ", ".join(runs) if len(runs) <= 3 else labels.counted(len(runs), "run")
        lines.append(
            f"{', '.join(figures)}{f' ({whose})' if len(runs) < len(summary) else ''}: {reason}"
        )
    return lines


def contrast_sentences(figures: pd.DataFrame, summary: pd.DataFrame) -> list[str]:
    """`summary` has the runs of the two groups."""
    a, b = summary["group"].unique()
    beyond = figures["beyond_spread"]
    kinds = {
        "by more than the spread between seeds": beyond.fillna(False),
        "but within the spread between seeds": ~beyond.fillna(True),
        "but one seed cannot tell that from chance": beyond.isna(),
    }
    lines = []
    for words, rows in kinds.items():
        for side, name in (("a", a), ("b", b)):
            won = [
                FIGURES[one].label for one in figures["figure"][rows & (figures["better"] == side)]
            ]
            if won:
                lines.append(f"{name} is better on {', '.join(won)}, {words}.")
    warned = (summary["warnings"] > 0).groupby(summary["group"], sort=False).agg(["sum", "size"])
    warnings = [
        f"{group} has warnings{f' in {count} of its {size} runs' if size > 1 else ''}."
        for group, count, size in warned.itertuples()
        if count
    ]
    return warnings + (lines or ["Neither is better on any figure."])


def cell(value: Any) -> str:
    if pd.isna(value):
        return UNDEFINED
    if isinstance(value, float):
        return f"{value:,.0f}" if 1_000 <= abs(value) < 1e9 else f"{value:.4g}"
    return str(value)


def html(table: pd.DataFrame) -> str:
    return _texts(table).to_html(index=False, border=0, classes=NO_MATHEMATICS, justify="left")


def run_html(name: str, summary: pd.DataFrame, findings: pd.DataFrame) -> str:
    """For a notebook: the verdict, the warnings and the figures."""
    summary = summary.assign(run=name, group=name)
    verdict, reason = summary.iloc[0][["verdict", "reason"]]
    warnings = findings["message"][findings["severity"] == "warning"]
    return (
        f'<div class="{NO_MATHEMATICS}"><p><b>{escape(name)}: {verdict}.</b> {escape(reason)}</p>'
        f"<ul>{''.join(f'<li>{escape(message)}</li>' for message in warnings)}</ul>"
        f"{html(overview(summary).drop(columns=['run', 'verdict']))}"
        "<details><summary>Undefined figures</summary>"
        f"{'<br>'.join(map(escape, reasons(summary)))}</details></div>"
    )


def latex(table: pd.DataFrame) -> str:
    """A tabular for the booktabs package."""

    def row(cells: Any) -> str:
        lines = (re.sub(r"[\s\x00-\x1f\x7f]+", " ", text) for text in cells)
        return " & ".join(line.translate(str.maketrans(LATEX)) for line in lines) + r" \\"

    sides = "".join("r" if name in FIGURES else "l" for name in table.columns)
    texts = _texts(table)
    head = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", row(texts.columns), r"\midrule"]
    return "\n".join([*head, *map(row, texts.to_numpy()), r"\bottomrule", r"\end{tabular}", ""])


def heading(name: str) -> str:
    return HEADS.get(name, name.removeprefix("config."))


def _texts(table: pd.DataFrame) -> pd.DataFrame:
    """Settings keep all their digits."""
    texts = {
        name: values.map(seeds.written, na_action="ignore").astype(object).fillna(UNDEFINED)
        if str(name).startswith("config.")
        else values.astype(object).map(cell)
        for name, values in table.items()
    }
    return pd.DataFrame(texts).rename(columns=heading)
