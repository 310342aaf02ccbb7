"""Tables, piped and on a terminal."""

import sys

import pytest

from gflowstate.terminal import print_table


def test_a_piped_table_has_a_whole_row_per_line(capsys):
    long = "word " * 1_000
    print_table(["a", "b"], [[long, None], ["x\ty\n", [1]]])
    assert capsys.readouterr().out.splitlines() == ["a\tb", f"{long}\t", "x\\ty\\n\t[1]"]


@pytest.mark.parametrize("text", ["[red]x[/red]", "[/]", ":smile:", "\x1b[31m"])
def test_text_stays_text_on_a_terminal(capsys, monkeypatch, text):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    print_table([text], [[text]])
    assert capsys.readouterr().out.count(text.replace("\x1b", "\\x1b")) == 2


def test_a_narrow_terminal_loses_nothing(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "20")
    row = {f"c{i}": "x" * 10 * i for i in range(12)}
    print_table(list(row), [list(row.values())])
    assert capsys.readouterr().out.count("x") == sum(map(len, row.values()))
