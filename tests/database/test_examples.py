"""The examples, and the code in the docs, really run."""

import doctest
import os
import re
import shlex
import sys

import pytest

from gflowstate import Logger, open_run, plots, read_log
from gflowstate.log import LoggedRun
from gflowstate.queries import compare as comparing
from gflowstate.queries import examples
from gflowstate.run import Run
from tests.support import ROOT, cli
from tests.support.libraries import interpreter, run_script

BLOCK = re.compile(r"^```(\w+)(?: (\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def test_the_whole_product_works_beside_numpy_1(database, tmp_path):
    python = interpreter("GFLOWSTATE_OLD_NUMPY_PYTHON")
    code = """import numpy, gflowstate, gflowstate.ui.server
from gflowstate.ingest.importer import import_run
run = gflowstate.open_run(import_run(__import__("sys").argv[1], "old numpy").run.name)
print(numpy.__version__[:4], len(run.ranking()) > 0, len(run.bins()) > 0, len(run.transitions()), len(run.health()) > 0, len(run.diagnose()) > 0)"""
    assert run_script(
        python, "-c", code, ROOT / "tests" / "fixtures" / "log-1.jsonl", cwd=tmp_path
    ).split() == ["1.26", "True", "True", "3", "True", "True"]


def test_the_custom_environment(database, tmp_path):
    script = ROOT / "examples" / "bead_environment.py"
    run_script(sys.executable, script, cwd=tmp_path)
    cli(
        "import",
        "runs/beads",
        "--environment",
        f"{os.path.relpath(script, tmp_path)}:Beads",
        cwd=tmp_path,
    )
    run = open_run("beads")
    assert run.snapshot().environment.render("bog").content.count("<circle") == 3
    assert run.projection().set_index("state").loc[run.ranking(top=1)["state"].iloc[-1], "x"] == 5


@pytest.mark.parametrize("page", ["logging", "formats", "environments", "python"])
def test_the_docs_examples(demo, tmp_path, page):
    """A block with a file name is saved; others are run in turn, unless they need torch."""
    ran = 0
    for language, file, code in BLOCK.findall((ROOT / "docs" / f"{page}.md").read_text()):
        if file:
            (tmp_path / file).write_text(code)
        elif language == "python" and "gflownet" not in code:
            run_script(sys.executable, "-c", code, cwd=tmp_path)
            ran += 1
        elif language == "sh":
            for line in code.splitlines():
                cli(*shlex.split(line, comments=True)[1:], cwd=tmp_path)
                ran += 1
    assert ran


def test_the_molecules_example(tmp_path):
    pytest.importorskip("rdkit")
    run_script(sys.executable, ROOT / "examples" / "molecules.py", "log", 120, cwd=tmp_path)
    run = read_log(tmp_path / "log")
    early, late = (run.samples(span)["qed"].mean() for span in ((0, 20), (100, None)))
    assert late > early and "backward_sum" not in set(run.diagnose()["kind"])


def test_the_docstrings_examples(demo, crystal_demo, tmp_path):
    sources = [plots.of_runs, comparing, LoggedRun, Run, Logger]
    examples = [
        example.source
        for source in sources
        for found in doctest.DocTestFinder().find(source)
        for example in found.examples
    ]
    assert len(examples) > 40
    with Logger(tmp_path) as log:
        for example in examples:
            run = crystal_demo if re.search("composition|precision", example) else demo
            exec(example, {"run": run, "plots": plots, "compare": comparing.compare, "log": log})


def test_the_cypher_page_holds_the_consoles_examples():
    """Their values are checked with the console."""
    blocks = BLOCK.findall((ROOT / "docs" / "cypher.md").read_text())
    queries = [code.strip() for language, _, code in blocks if language == "cypher"]
    assert queries == [example.query.strip() for example in examples.examples()]


def test_links_in_the_docs_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_tutorial(database, tmp_path):
    printed = ""
    for language, _, code in BLOCK.findall((ROOT / "docs" / "tutorial.md").read_text()):
        if language == "text":
            assert printed.startswith(code.strip())
        elif language == "python":
            assert "lr=1 is better" in run_script(sys.executable, "-c", code, cwd=tmp_path)
        for program, first, *rest in map(
            shlex.split, code.splitlines() if language == "sh" else ()
        ):
            if program == "python":
                run_script(sys.executable, ROOT / first, *rest, cwd=tmp_path)
            elif first != "ui":
                printed = cli(first, *rest, cwd=tmp_path).stdout
    assert open_run("fixed").summary()["verdict"][0] == "converged"
    assert "lr=0.02" in (tmp_path / "report.html").read_text()
