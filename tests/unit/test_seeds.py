"""Groups of seeds: their table, bands and contrast, and what leaves the app."""

from html.parser import HTMLParser
from statistics import mean, stdev

import pytest

from gflowstate import GFlowStateError, read_log, read_logs
from gflowstate.analysis.seeds import Described, group_names
from gflowstate.plots import tables
from tests.support import cli, reference, runs, write_log
from tests.support.strings import exact_strings
from tests.support.sweeps import HOSTILE, header, hostile_log, sweep


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return sweep(tmp_path_factory.mktemp("sweep"))


@pytest.fixture(scope="module")
def experiment(folder):
    return read_logs(folder / "*" / "*")


def test_groups_are_named_by_what_differs():
    configs = {
        "a0": {"lr": 1.0, "net": "x", "seed": 0, "log_dir": "a/0"},
        "a1": {"lr": 1, "net": "x", "seed": 1, "log_dir": "a/1"},
        "b": {"lr": 0.5, "net": "x", "trainer.seed": 0},
        "bare": {},
        "other": {},
    }
    described = [Described(name, "grid", config) for name, config in configs.items()]
    described += [Described(f"m{n}", "molecule", configs["a0"] | {"seed": n}) for n in (0, 1)]
    assert group_names(described) == ["lr=1", "lr=1", "lr=0.5", "bare", "other", "m*", "m*"]
    assert len(set(group_names(described[:3], ["lr"]))) == 1


def test_a_band_is_the_mean_and_range_of_its_runs(experiment):
    assert experiment.groups == {
        "policy=bent": [f"bent-seed{n}" for n in range(3)],
        "policy=exact": [f"exact-seed{n}" for n in range(3)],
    }
    assert experiment.summary()["config.seed"].tolist() == [0, 1, 2] * 2
    bands = experiment.curves("reward")
    for group, names in experiment.groups.items():
        rewards = [experiment[name].samples()["reward"].tolist() for name in names]
        band = bands[bands["group"] == group]
        size = band["samples"].iloc[0]
        assert band["last"].max() == experiment[names[0]].info.last
        for row in band.itertuples():
            means = [mean(one[row.samples - size : row.samples]) for one in rewards]
            expected = [mean(means), min(means), max(means), 3]
            assert [row.mean, row.low, row.high, row.runs] == pytest.approx(expected)
    with pytest.raises(GFlowStateError, match="column must be one of"):
        experiment.curves("nothing")


def test_a_contrast_names_the_better_group_and_the_action(experiment):
    found, summary = experiment.contrast(), experiment.summary()
    ess, values = found.figures.set_index("figure").loc["ess"], summary["ess"].tolist()
    assert [ess.a, ess.spread_a, ess.b] == pytest.approx([mean(values[:3]), stdev(values[:3]), 1])
    assert (ess.better, ess.beyond_spread) == ("b", True)
    assert "policy=exact is better on ESS" in str(found)
    finals = [
        experiment[row.run].samples((row.first, row.last))["state"] for row in summary.itertuples()
    ]
    action, part = found.actions.iloc[0], found.parts.set_index("part").loc["BAD"]
    assert action.action == "add C"
    assert action.a == pytest.approx(mean(texts.str.count("C").mean() for texts in finals[:3]))
    assert part.b == pytest.approx(mean(texts.str.contains("BAD").mean() for texts in finals[3:]))
    assert "one seed cannot tell" in str(experiment.contrast("bent-seed0", "exact-seed0"))


def test_runs_are_compared_on_equal_numbers_of_samples(tmp_path):
    records = runs.exact_grid(range(256), 8)
    for name, own in (("long", records[1024:] + records[:1024]), ("short", records[:1024])):
        write_log(tmp_path / f"{name}.jsonl", own + runs.grid_validation(8))
    experiment = read_logs(tmp_path / "*.jsonl", environment="grid")
    for column in ("objects", "l1", "total_variation"):
        table = experiment.curves(column).pivot(index="samples", columns="group", values="mean")
        both = table.dropna()
        assert len(both) > 4 and both["short"].tolist() == pytest.approx(both["long"].tolist())
    summary = experiment.summary()
    assert summary["final_samples"].nunique() == 2
    assert summary["target_samples"].nunique() == 1
    found = experiment.contrast(threshold=0.001)
    assert found.samples == 1024
    assert found.figures.set_index("figure")["difference"]["modes"] == 0


def test_the_healthy_reference_runs_are_two_groups_of_three(tmp_path):
    for kind in ("healthy", "learnedpb"):
        for seed in range(3):
            (folder := tmp_path / f"{kind}-s{seed}").mkdir()
            (folder / "log.jsonl.gz").symlink_to(reference(f"sequences/{folder.name}.jsonl.gz"))
            write_log(folder / "config.jsonl", [header(pb=kind, seed=seed)])
    experiment = read_logs(tmp_path / "*", merge=True)
    assert list(map(len, experiment.groups.values())) == [3, 3]
    assert experiment.summary()["log_z"].tolist() == pytest.approx([2.511] * 6, abs=0.1)
    assert experiment.curves("ess").eval("runs == 3 and low < high").all()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text_in_a_notebook_and_in_latex(tmp_path):
    paths = [hostile_log(tmp_path, n) for n in range(2)]
    experiment = read_logs(*paths)
    for shown in (experiment, read_log(paths[0])):
        page = Page(shown._repr_html_())
        assert "img" not in page.tags and "<img src=x" in page.text
    latex = tables.latex(tables.overview(experiment.summary()))
    assert r"\textbackslash{}input\{x\} \$a\_b\$ 5\% \& \#" in latex and r"\input" not in latex
    rows = [line for line in latex.splitlines() if line.endswith(r"\\")]
    assert len(rows) == 3 and len({row.count(" & ") for row in rows}) == 1


def test_a_report_needs_no_database_and_overwrites_no_log(tmp_path):
    log, out = hostile_log(tmp_path, 0), tmp_path / "report.html"
    cli("report", log, "--out", out, env={"GFLOWSTATE_HOME": str(tmp_path / "home")})
    page = Page(out.read_text("utf-8"))
    assert HOSTILE in page.text and "img" not in page.tags and page.tags.count("script") == 2
    assert not (tmp_path / "home").exists()
    assert "ends in .html" in cli("report", log, "--out", log, ok=False).stderr


def test_a_collapsed_run_is_better_on_nothing(tmp_path):
    start = runs.exact_grid(range(60), 8, weight=lambda c: runs.grid_reward(c, 8) ** 0.9)
    stuck = runs.exact_grid(range(60, 120), 8, weight=lambda c: 1 if c == (0, 0) else 1e-12)
    write_log(tmp_path / "healthy.jsonl", start)
    write_log(tmp_path / "stuck.jsonl", start + stuck)
    experiment = read_logs(tmp_path / "*.jsonl", environment="grid")
    assert experiment.summary()["ess"].is_monotonic_increasing
    said = str(experiment.contrast())
    assert said.startswith("stuck has warnings. healthy is better on ELBO")
    assert "stuck is better" not in said


def test_a_short_run_of_the_same_policy_has_no_higher_ess(tmp_path):
    records = exact_strings(range(400), 8, power=0, seed=3)
    for name, own in (("long", records), ("short", records[-160:])):
        write_log(tmp_path / f"{name}.jsonl", own)
    experiment = read_logs(tmp_path / "*.jsonl")
    assert experiment.summary()["ess"].nunique() == 2
    figures = experiment.contrast().figures.set_index("figure")
    assert figures["difference"][["ess", "log_z"]].tolist() == [0, 0]


def test_a_groups_ess_is_that_of_its_on_policy_runs(tmp_path):
    for seed, power in enumerate((1, 0)):
        records = [r | {"on_policy": bool(power)} for r in exact_strings(range(20), 6, power=power)]
        write_log(tmp_path / f"{seed}.jsonl", [header(lr=1, seed=seed), *records])
    (row,) = tables.by_group(read_logs(tmp_path / "*.jsonl").summary()).itertuples()
    assert (row.runs, float(row.ess)) == (2, 1)
