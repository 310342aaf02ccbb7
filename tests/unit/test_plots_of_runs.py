"""Plots in one line, and the notebook that shows them."""

import nbformat
import pytest
from nbclient import NotebookClient

from gflowstate import GFlowStateError, plots
from gflowstate.queries.compare import compare
from tests.support import ROOT
from tests.support.strings import exact_strings
from tests.support.sweeps import hostile_log

OF_A_LOG = "ranking projection scatter proportion health evidence curves actions parts".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def strings(logged):
    return logged(exact_strings(range(60), 8, bias=lambda text, letter: 1.5 * (letter == "C")))


@pytest.mark.parametrize("name", OF_A_LOG)
def test_a_plot_has_data_or_says_why_not(strings, name):
    plot = getattr(plots, name)
    assert any(trace.x is not None and len(trace.x) > 1 for trace in plot(strings).data)
    empty = plot(strings, iterations=(900, 901))
    assert empty.layout.annotations or all(t.x is None or len(t.x) < 2 for t in empty.data)


def test_plots_show_the_tables_numbers(strings):
    bars = plots.actions(strings)
    assert bars.layout.yaxis.ticktext[0] == "add C"
    assert bars.data[0].x[0] == pytest.approx(strings.actions()["bias"].max())
    (line,) = plots.curves(strings, "top_reward", against="samples", k=3).data
    assert (line.x[-1], line.y[-1]) == (960, pytest.approx(strings.best(3)["reward"].mean()))
    (front,) = plots.pareto(strings, "reward", "log_reward").select_traces({"name": "Pareto front"})
    assert strings.best(1)["state"][0] in front.text
    with pytest.raises(GFlowStateError, match="needs an imported run"):
        plots.heatmap(strings)
    with pytest.raises(GFlowStateError, match="needs an imported run"):
        compare(strings, strings).transitions()


@pytest.mark.parametrize("name", ["selected", "samples", "validation", "x", "rank"])
def test_a_metric_sizes_the_scatter_whatever_its_name(logged, name):
    records = exact_strings(range(3), 5)
    run = logged([r | {"metrics": {"plain": n, name: n}} for n, r in enumerate(records)])
    column = name if name in ("selected", "rank") else f"metrics.{name}"
    found, plain = (plots.scatter(run, metric).data for metric in (column, "plain"))
    assert len(found) == len(plain) and list(found[1].marker.size) == list(plain[1].marker.size)


def test_hover_texts_stay_text(logged, tmp_path):
    figure = plots.ranking(logged(hostile_log(tmp_path, 0)))
    texts = [text for trace in figure.data if trace.hoverinfo == "text" for text in trace.text]
    assert texts and all("&lt;img" in text and "<" not in text for text in texts)


def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "experiments.ipynb", 4)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.get("data", {}) for output in outputs]
    assert sum("application/vnd.plotly.v1+json" in data for data in shown) == 3
    assert any("converged" in data.get("text/html", "") for data in shown)
    assert any("lr=0.3 is better on ESS" in output.get("text", "") for output in outputs)
    assert (tmp_path / "report.html").stat().st_size > 1e6
