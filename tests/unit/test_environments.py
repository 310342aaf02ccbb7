"""Built-in environments: pictures, matching, recognition, parts, and which files may run."""

import random
from xml.etree import ElementTree

import numpy as np
import pytest
from rdkit import Chem
from rdkit.Chem.Scaffolds import MurckoScaffold

from gflowstate import Environment, read_log
from gflowstate.environments import allowed, crystal, registry
from gflowstate.environments.guarded import GuardedEnvironment, Picture
from gflowstate.environments.recognition import recognise
from tests.support import walk, write_log

DRUGS = [
    "CC(=O)Oc1ccccc1C(=O)O",
    "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
    "CCc1ccc(cc1)C(=O)NCCn1ccc2ccccc21",
    "N#C[C@H]1CCCN1C(=O)C(F)(F)F",
    "C[n+]1ccccc1CC1CCC(=O)CC1",
]

EXAMPLES = {
    "grid": ["[0, 0, 0]", "[3, 1, 7]"],
    "sequence": ["ACD<", "ACE&K"],
    "molecule": ["Cc1ccccc1O", "CCc1ccccc1N"],
    "crystal": ["SG225 Pt4 Pd0 a=3.92", "SG229 Pt2 Pd6 a=5.5"],
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_built_in_environments(name):
    texts = EXAMPLES[name]
    environment = GuardedEnvironment(name, texts)
    features = environment.features(texts)
    assert np.isfinite(features).all() and (features[0] != features[1]).any()
    assert ElementTree.fromstring(environment.summarize(texts).content.encode()).tag.endswith("svg")
    assert environment.render(texts[0]) != environment.render(texts[1])
    assert environment.attributes(texts[0]) and environment.errors == {}


def test_sequences_count_long_tokens_once():
    text = registry.load("sequence").to_text([3, 12, 17])
    environment = GuardedEnvironment("sequence", [text])
    assert environment.attributes(text) == {"length": 3, "last token": "[17]"}
    assert environment.features([text]).sum() == 3 + 2 + 1
    assert ">17</text>" in environment.summarize([text]).content


def test_partial_molecules_are_still_shown():
    environment = GuardedEnvironment("molecule", [])
    assert all(
        environment.render(text).is_svg for text in ("*C.C1CC1", "c1cccc1", "C(C)(C)(C)(C)C")
    )
    assert [environment.render(text) for text in ("", "C1CC(")] == [Picture(""), Picture("C1CC(")]
    assert environment.errors == {}


def test_crystals():
    assert crystal.Cell(225, 4, 0, 3.9231).density == pytest.approx(21.46, abs=0.01)  # platinum
    assert crystal.compositions(225) == [(0, 4), (4, 0), (4, 4)]
    stages = ["start", "SG229", "SG229 Pt0", "SG229 Pt0 Pd6", "SG229 Pt0 Pd6 a=4.123456789012345"]
    assert [crystal.Cell.parse(text).text for text in stages] == stages
    assert len({GuardedEnvironment("crystal", []).render(text) for text in stages}) == 5


def test_a_grid_keeps_signs_and_does_not_round():
    grid = GuardedEnvironment("grid", ["[-3, 2]", "[3, 2]"])
    assert grid.features(["[-3, 2]", "(3.0, 2.0)"]).tolist() == [[-3, 2], [3, 2]]
    left, right = (
        float(ElementTree.fromstring(grid.render(text).content)[2].get("x"))
        for text in ("[-3, 2]", "[3, 2]")
    )
    assert 0 < left < right < 85 and grid.errors == {}
    assert np.isnan(grid.features(["[0.2, 0.7]", "[1, 1]"])[0]).all()
    assert "vector" in grid.errors["features"]


def test_vectors():
    texts = ["[0.126, -0.004]", "[0.5, 1e-07]"]
    vector = GuardedEnvironment("vector", texts)
    assert vector.features(texts).tolist() == [[0.126, -0.004], [0.5, 1e-7]]
    assert [vector.coarsen(text, 2) for text in (texts[0], "start")] == ["[0.13, 0.0]", "start"]
    assert vector.summarize(texts) == Picture("x1: 0.126 to 0.5\nx2: -0.004 to 1e-07")
    assert 2 in vector.precisions and vector.errors == {}


CELLS = [
    ["(0, 0)", "[0 0]", "[0,0]", "[0, 0]", "[0. -0.]", "tensor([0, 0])", "(np.int64(0), 0)"],
    ["[0, 1]"],
    ["[0, -1]"],
    ["[[0], [1]]", "[[0]\n [1]]"],
    ["[16777216, 0]"],
    ["[16777217, 0]", "[16777217.0, 0]"],
    ["[0.1, 0.7]", str(np.float32([0.1, 0.7]).tolist()), "array([0.1, 0.7], dtype=float32)"],
    ["[0.100001, 0.7]"],
    ["[1e-60, 1e60]"],
    ["[2e-60, 1e60]"],
]


@pytest.mark.parametrize(
    ("name", "objects"),
    [
        ("text", [*CELLS, ["007"], ["7"], ["[07]"], ["[7]"], ["([])"], ["[()]"], ["[0-1]"]]),
        ("grid", [*CELLS, ["3 4", "3,4", "[3, 4]"]]),
        ("vector", CELLS),
        ("molecule", [["CCO", "OCC", "C(O)C"], ["c1ccccc1", "C1=CC=CC=C1"], ["COC"], ["C1("]]),
        ("molecule", [["C[C@H](N)O", "C[C@@H](O)N"], ["C[C@@H](N)O"], ["CC(N)O"]]),
        ("sequence", [["1[12]", "[1, 12]", "[ 1 12 -1]"], ["112"], ["[C][=O]", "[[C]][[=O]]"]]),
        (
            "crystal",
            [
                ["SG225 Pt4 Pd0 a=3.92", f"SG225 Pt4 Pd0 a={float(np.float32(3.92))}"],
                ["SG225 Pt4 Pd0 a=3.9201"],
                ["SG225 Pt4 Pd0"],
            ],
        ),
    ],
)
def test_the_spellings_of_one_object_share_a_key(name, objects):
    environment = GuardedEnvironment(name, [])
    keys = [set(map(environment.canonical, spellings)) for spellings in objects]
    assert all(len(key) == 1 for key in keys) and len(set.union(*keys)) == len(objects)
    assert environment.errors == {}


def test_float32_and_float64_agree():
    key = Environment().canonical
    for row in np.random.default_rng(0).normal(size=(300, 3)) * [1e-6, 1, 1e5]:
        single = row.astype(np.float32)
        short = f"[{' '.join(map(str, single))}]"
        assert key(str(row.tolist())) == key(str(single.tolist())) == key(short)


def words(alphabet):
    rng = random.Random(0)
    return ["".join(rng.choices(alphabet, k=rng.randint(1, 12))) for _ in range(1_000)]


@pytest.mark.parametrize(
    ("texts", "name"),
    [
        (["[0, 3]", "(-1, 2)"], "grid"),
        (["[0.5, 3]", "[1, 2]"], "vector"),
        ([*DRUGS, "CCO", "not SMILES"], "molecule"),
        (["CC", "NO", "ACDE"], None),
        (["CC", "NO", "CON"], None),
        (["[1, 2]", "[1, 2, 3]"], None),
        ([str([0, 1] * 20)], None),
        (["[C][=O]", "[C][C][Branch1]"], None),
        (["S1", "B2", "C11"], None),
        ([], None),
        *(
            (words(letters), None)
            for letters in ("ACDEFGHIKLMNPQRSTVWY", "ACGT", "01", "CNOPS", "()")
        ),
    ],
)
def test_recognition(texts, name):
    assert recognise(texts) == name


@pytest.mark.parametrize(
    ("name", "text", "tokens"),
    [
        (None, "ACD", ["A", "C", "D"]),
        (None, "green tea", ["green", "tea"]),
        (None, "[4, 12]", ["4", "12"]),
        ("sequence", "A[12]", ["A", "[12]"]),
        ("sequence", "[[C]][[=O]]", ["[[C]]", "[[=O]]"]),
        *((name, "[1, 2]", None) for name in ("grid", "vector", "molecule", "crystal")),
    ],
)
def test_tokens(name, text, tokens):
    environment = GuardedEnvironment(name, [text])
    assert environment.tokens(text) == tokens and environment.errors == {}


def test_a_molecules_parts():
    environment = GuardedEnvironment("molecule", [])
    assert set(environment.parts(DRUGS[2])) == {
        "*C(=O)N(*)*",
        "c1ccccc1",
        "c1ccc2[nH]ccc2c1",
        "CCNC=O",
        "O=C(NCCn1ccc2ccccc21)c1ccccc1",
    }
    for smiles in DRUGS:
        parts = environment.parts(smiles)
        assert MurckoScaffold.MurckoScaffoldSmiles(smiles) in parts
        assert all(environment.render(part).is_svg for part in parts)
        for other in Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 5, randomSeed=1):
            assert set(environment.parts(other)) == set(parts)
    assert [environment.parts(text) for text in ("", "CC", "C1CC(")] == [[], [], []]
    assert environment.errors == {}


def test_a_crystals_parts():
    environment = GuardedEnvironment("crystal", [])
    parts = environment.parts("SG229 Pt2 Pd6 a=5.5")
    assert parts == ["SG229", "Pt2Pd6", "SG229 Pt2 Pd6"]
    assert [environment.render(part).is_svg for part in parts] == [True, False, True]
    assert environment.errors == {}


@pytest.mark.parametrize(
    ("label", "kind"),
    [
        ("add C1CCOCC1 to node 12", "add C1CCOCC1"),
        ("set src_attach of edge 0-3 to stem 1", "set src_attach"),
        ("insert A at position 3", "insert A"),
        ("put 7 at (1, 2)", "put 7"),
        ("set position 3 to A", "set to A"),
        ("<AddNode, source=0, value=C>", "<AddNode, value=C>"),
        ("A@3", "A"),
        *(
            (same, same)
            for same in ("prepend A", "append 3", "3", "+x", "set a to 4", "add atom 6")
        ),
        ("add [C@@H]1CCC1", "add [C@@H]1CCC1"),
    ],
)
def test_an_actions_kind_has_no_position(label, kind):
    assert GuardedEnvironment(None, []).action_kind(label) == kind


@pytest.fixture
def spec(tmp_path, monkeypatch):
    monkeypatch.setenv("GFLOWSTATE_HOME", str(tmp_path / "home"))
    (tmp_path / "mine.py").write_text(
        f"""open({str(tmp_path / "ran")!r}, "w").close()
class Mine:
    tokens = ["a vocabulary"]
    def render(self, text): return text.upper()
    def parts(self, text): return text
    def canonical(self, text): return None
    def action_kind(self, label): return 1 / 0
"""
    )
    return f"{tmp_path / 'mine.py'}:Mine"


def test_a_file_runs_only_once_this_user_has_named_it(spec, tmp_path):
    refused = GuardedEnvironment(spec, [])
    assert f"gflowstate allow {spec}" in refused.errors["load"] and not (tmp_path / "ran").exists()
    read_log(write_log(tmp_path / "log.jsonl", [walk("sa")]), environment=spec)
    allowed._named_here.clear()  # as in a later process
    environment = GuardedEnvironment(spec, [])
    assert environment.render("a") == Picture("A")
    assert environment.revision != refused.revision  # so that no stand-in projection is reused
    (tmp_path / "mine.py").unlink()
    assert "is missing" in GuardedEnvironment(spec, []).errors["load"]


def test_optional_members_may_fail(spec):
    environment = GuardedEnvironment(allowed.allow(spec), [])
    assert environment.tokens("ab") == ["a", "b"] and environment.parts("ab") == []
    assert environment.canonical("ab") == environment.action_kind("ab") == "ab"
    assert sorted(environment.errors) == ["action_kind", "canonical", "parts"]
