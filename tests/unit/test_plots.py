"""Plots are valid Plotly figures that hold the data they were given."""

import json

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

from gflowstate.analysis.diagnosis import Finding
from gflowstate.analysis.diagnosis.finding import exhibit
from gflowstate.analysis.hexagons import HexGrid
from gflowstate.plots import colours, labels, small_charts
from gflowstate.plots import transition_heatmap as heatmap
from gflowstate.plots.bump_chart import DRAWN_RANKS, bump_chart
from gflowstate.plots.colours import Scale
from gflowstate.plots.curves import health_curves
from gflowstate.plots.exhibits import exhibit_chart
from gflowstate.plots.hexagon_map import difference_map, hexagon_map
from gflowstate.plots.object_scatter import object_scatter
from gflowstate.plots.plane import DRAWN_POINTS, Plane
from gflowstate.ui.components import BROWSER, to_json

NAN = np.nan
PLANE = Plane(HexGrid(0, 0, 1, 1), "pca")
FINDINGS = [Finding("discovery", 5, 6, "", []), Finding("collapse", 99, 100, "", [])]
RANKS = pd.DataFrame(
    {"iteration": [0, 5, 5], "rank": [1, 1, 2], "state": ["a", "<b>", "a"], "key": [7, 8, 7]}
).assign(line=lambda table: table["key"])
SAMPLES = pd.DataFrame({"iteration": [0, 5, 9, 9], "line": [7, 8, 7, 3]})


def sent(figure):
    """What the browser gets, which Plotly must also accept."""
    content = json.loads(to_json(figure))
    assert len(go.Figure(content).data) == len(figure.data)
    return content


def named(figure, name):
    return [trace for trace in sent(figure)["data"] if trace.get("name") == name]


def bins(**columns):
    xy = np.array([[0.0, 0.0], [2.0, 0.0], [4.0, 0.0]])
    return pd.DataFrame({"bin": PLANE.grid.locate(xy), "x": xy[:, 0], "y": xy[:, 1], **columns})


def test_the_bump_chart_marks_samples_at_their_rank_and_labels_the_final_ranks():
    figure = bump_chart(RANKS, SAMPLES, (0, 10), milestones=FINDINGS)
    (marks,) = named(figure, "sampled")
    assert (marks["x"], marks["y"]) == ([0, 5, 9], [1, 1, 2])
    assert marks["customdata"] == ["object:7", "object:8", "object:7"]
    assert figure.layout.yaxis.ticktext == ("1  &lt;b&gt;", "2  a")
    assert named(figure, "milestones")[0]["x"] == [5]


@pytest.mark.parametrize(("selected", "lit"), [([False, True, False, False], 1), ([False] * 4, 0)])
def test_a_selection_dims_the_other_lines(selected, lit):
    figure = bump_chart(RANKS, SAMPLES.assign(selected=selected), (0, 10))
    assert (len(named(figure, "lit")), len(named(figure, "dim"))) == (lit, 2 - lit)


def test_ranks_that_change_too_often_are_pooled_and_keep_their_end():
    times = np.arange(3 * DRAWN_RANKS)
    ranks = pd.DataFrame({"iteration": times, "rank": 1, "state": times.astype(str), "key": times})
    ranks["line"] = times
    figure = bump_chart(ranks, ranks, (0, times[-1]))
    assert len(set(named(figure, "along")[0]["customdata"])) <= DRAWN_RANKS + 1
    assert figure.layout.yaxis.ticktext == (f"1  {times[-1]}",)


def test_an_undefined_hexagon_is_an_outline_and_the_others_are_filled():
    figure = hexagon_map(bins(coverage=[-1, NAN, 1]), "coverage", PLANE)
    filled = [trace["fillcolor"] for trace in named(figure, "hexagons")]
    assert filled == [colours.DIVERGING[0], colours.DIVERGING[-1]]
    (undefined,) = named(figure, "undefined")
    assert "fill" not in undefined and np.mean(undefined["x"][:6]) == pytest.approx(2)
    assert "only validation" in figure.layout.coloraxis.colorbar.ticktext[0]


def test_selected_objects_can_be_pointed_at_only_when_zoomed_in():
    table, selected = bins(reward=[1, 2, 3]), pd.DataFrame({"key": [4], "x": [2.1], "y": [0.1]})
    whole = hexagon_map(table, "reward", PLANE, selected)
    zoomed = hexagon_map(table, "reward", PLANE, selected, np.array([2.0, 0.0]))
    assert np.mean(named(whole, "lit")[0]["x"][:6]) == pytest.approx(2)
    assert "customdata" not in named(whole, "selected")[0]
    assert named(zoomed, "selected")[0]["customdata"] == ["object:4"]
    assert np.mean(zoomed.layout.xaxis.range) == pytest.approx(2)


def test_the_difference_map_gives_both_shares():
    table = bins(share_a=[1, 0, 0], share_b=[0, 0.5, 0.5], difference=[1, -0.5, -0.5])
    assert sent(difference_map(table, PLANE))["data"][-1]["text"][1] == "A 0%, B 50%"


def test_the_scatter_is_thinned_and_parts_validation_from_samples():
    keys = np.arange(2 * DRAWN_POINTS)
    objects = pd.DataFrame({"key": keys, "x": keys, "y": 0.0, "reward": keys + 1.0})
    objects = objects.assign(iteration=np.where(keys, 3, NAN), validation=keys < 2)
    figure = object_scatter(objects, "reward", PLANE, (0, 6))
    (sampled,) = named(figure, "sampled")
    assert len(sampled["x"]) == DRAWN_POINTS and sampled["customdata"][0] == "object:1"
    assert set(sampled["marker"]["color"]) == {0.5}
    assert sampled["marker"]["size"][0] < sampled["marker"]["size"][-1]
    assert named(figure, "validation")[0]["x"] == [0, 1]
    assert [trace.name[:8] for trace in figure.data[-2:]] == ["Reward ≤", "Reward ≥"]
    (tinted,) = named(object_scatter(objects, "reward", PLANE, (0, 6), tinted=True), "sampled")
    assert np.corrcoef(tinted["marker"]["color"], tinted["x"])[0, 1] > 0.999


def test_cells_are_blank_where_not_taken_and_means_where_pooled():
    steps = np.zeros(3, int), np.array([0, 10, 30]), np.array([0.2, 0.4, 0.9])
    each = heatmap.pooled_cells(1, heatmap.column_edges([30, 0, 10, 20, 20], 9), *steps)
    np.testing.assert_allclose(each.values, [[0.2, 0.4, NAN, 0.9]])
    pooled = heatmap.pooled_cells(1, heatmap.column_edges([0, 10, 20, 30], 2), *steps)
    np.testing.assert_allclose(pooled.values, [[0.3, 0.9]])


def test_heatmap_rows_name_their_action():
    ranked = pd.DataFrame(
        {
            "source": "s",
            "target": ["a", "a", None, "b" * 30],
            "action": ["left", "right", "halt", "grows"],
        }
    )
    names = ["s → a (left)", "s → a (right)", "s → stop", "s (grows)"]
    assert heatmap.transition_names(ranked, 5, lambda source, target: None) == names


def test_the_heatmap_greys_unknown_probabilities_and_veils_what_was_not_taken():
    rows = pd.DataFrame({"rank": [26, 27, 28], "label": "<b>", "token": ["a:5", "a:3", "a:9"]})
    steps = np.array([0, 1, 2, 2]), np.array([0, 0, 0, 1]), np.array([0.6, 0.3, 0.1, NAN])
    cells = heatmap.pooled_cells(3, heatmap.column_edges([0, 1], 9), *steps)
    figure = heatmap.transition_heatmap(
        rows.assign(taken=[False, True, False]), cells, Scale(0, 1), ""
    )
    assert figure.layout.yaxis.ticktext[0] == "&lt;b&gt;  #26"
    assert sent(figure)["data"][0]["z"] == [[0.6, None], [0.3, None], [0.1, None]]
    assert named(figure, "unknown")[0]["z"] == [[None, None], [None, None], [None, 1]]
    assert figure.layout.meta["rows"]["27"] == "a:3"
    assert named(figure, "taken")[0]["y"] == [27]
    assert [veil.y0 for veil in figure.layout.shapes] == [25.5, 27.5]


@pytest.mark.parametrize("outlier", [1e-30, 1e6])
def test_an_outlier_does_not_take_the_colours_from_the_rest(outlier):
    values = np.linspace(0.1, 0.3, 40)
    scale = Scale.robust([*values, outlier])
    assert np.ptp(scale.position(values)) > 0.6
    assert scale.position(outlier) == (outlier > 1)


def test_what_is_good_is_not_red():
    def colour(metric, values):
        return named(hexagon_map(bins(**{metric: values}), metric, PLANE), "hexagons")[-1][
            "fillcolor"
        ]

    assert colour("correlation", [0, 0.5, 1]) == colours.DIVERGING[0]
    assert colour("loss", [1, 2, 3]) == colours.DIVERGING[-1] != colour("reward", [1, 2, 3])


def test_close_stars_stand_apart_within_the_range():
    close = [Finding("discovery", first, first, "", []) for first in (0, 1, 1, 999, 1_000)]
    figure = bump_chart(RANKS, SAMPLES, (0, 1_000), milestones=close)
    assert named(figure, "milestones")[0]["x"] == [0, 40, 80, 960, 1_000]
    assert [line.x0 for line in figure.layout.shapes] == [0, 1, 1, 999, 1_000]


def test_the_script_swaps_the_colour_that_plots_use_for_the_background():
    assert f'BACKGROUND = "{colours.BACKGROUND}"' in (BROWSER / "common.js").read_text()


def health(**columns):
    return pd.DataFrame(
        {"first": [0, 10], "last": [9, 19], **dict.fromkeys(labels.HEALTH, NAN)} | columns
    )


def test_health_curves_leave_out_what_the_run_lacks():
    table = health(loss=[1000, 1], slope=[0.5, 1])
    figure = health_curves(table, "<b>", findings=[*FINDINGS, Finding("cycle", 1, 2, "", [])])
    titles = [title.text for title in figure.layout.annotations]
    assert titles == [labels.HEALTH["loss"], labels.HEALTH["slope"]]
    loss, slope = named(figure, "&lt;b&gt;")
    assert (loss["x"], loss["y"], slope["y"]) == ([4.5, 14.5], [1000, 1], [0.5, 1])
    assert (figure.layout.yaxis.type, figure.layout.yaxis2.type) == ("log", "linear")
    assert [line.x0 for line in figure.layout.shapes] == [5, 99, 5, 99]


def test_health_axes_do_not_zoom_into_rounding_noise():
    table = health(log_z=[4.4, 4.4 + 1e-9], d_variance=[1e-30, 1e-14], reward=[1e-20, 3e-20])
    layout = health_curves(table, "a").layout
    assert layout.yaxis.type == "linear" and layout.yaxis.range[1] >= 0.01
    assert layout.yaxis2.range[0] < 4.36 and layout.yaxis2.range[1] > 4.44
    assert layout.yaxis3.range is None


def test_the_learned_log_z_is_drawn_even_without_an_estimate():
    figure = health_curves(health(**{"metrics.log_z": [1, 2], "size": [3, 4]}), "a", on_policy=True)
    assert [title.text for title in figure.layout.annotations] == [
        labels.HEALTH["log_z"],
        "Mean size",
    ]
    assert named(figure, "learned log Z")[0]["y"] == [1, 2]


def test_an_exhibit_keeps_names_as_text_and_apart():
    bars = exhibit("bars", "Sum", {"State": ["007", "<b>", "007"], "sum": [2, 3, 4]}, 1)
    content = sent(exhibit_chart(bars))
    assert content["layout"]["yaxis"]["ticktext"] == ["007", "&lt;b&gt;", "007"]
    assert [(trace["x"], trace["y"]) for trace in content["data"]] == [
        ([2, 3, 4], [0, 1, 2]),
        ([1, 1], [-0.5, 2.5]),
    ]


def test_small_charts_leave_out_unknown_values():
    samples = pd.DataFrame(
        {"iteration": [0, 0, 1], "loss": [1, 3, NAN], "log_reward": [0, 0, -np.inf], "log_pf": -1.0}
    ).assign(log_pb=NAN)
    assert named(small_charts.losses(samples), "loss")[0]["y"] == [2]
    (bars,) = sent(small_charts.rewards(samples, samples[:0]))["data"]
    assert max(bars["y"]) == 1
    assert small_charts.proportion(samples).layout.yaxis.title.text == "log P_F alone"
    history = pd.DataFrame({"iteration": [2, 4], "forward": [0.1, 0.2], "backward": NAN})
    (forward,) = sent(small_charts.probabilities(history))["data"]
    assert (forward["x"], forward["y"]) == ([2, 4], [0.1, 0.2])


def test_nothing_to_show_gives_a_valid_figure_without_points():
    names = "key x y iteration reward log_reward loss log_pf log_pb forward backward"
    nothing = pd.DataFrame(columns=names.split(), dtype=float).assign(validation=False)
    no_cells = heatmap.Cells(np.empty(0), np.empty((0, 0)), np.empty((0, 0), bool))
    for figure in (
        bump_chart(RANKS[:0], SAMPLES[:0], (0, 0)),
        heatmap.transition_heatmap(nothing, no_cells, Scale(0, 1), ""),
        health_curves(health()[:0], "a"),
    ):
        assert not figure.data and sent(figure)["layout"]["meta"]["notice"]
    for figure in (
        hexagon_map(bins(reward=1.0)[:0], "reward", PLANE),
        object_scatter(nothing, "reward", PLANE, (0, 0)),
        small_charts.losses(nothing),
        small_charts.rewards(nothing, nothing),
        small_charts.proportion(nothing),
        small_charts.probabilities(nothing),
    ):
        assert {x for trace in sent(figure)["data"] for x in trace["x"]} <= {None}
