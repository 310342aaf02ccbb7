"""The states and actions of Recursion's environments, as texts.

A partial molecule is an atom-mapped SMILES. Its nodes are numbered canonically, so that graphs
which differ only in the order of building share a text, and action labels use those numbers.
"""

import re
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from gflowstate.environments import exact
from gflowstate.environments.sequence import Sequences

Numbers = Mapping[Any, int]
"""Each node's number in its state's text."""
ATOM = re.compile(r"(\[[^\]]+\]|Br|Cl|[A-Za-z*])")
UNSET = -1
VARIANT = 1_000
"""What SMILES cannot spell is added to an atom's map number, in multiples of this."""


class Texts:
    """For any graph. The subclasses know one of the library's contexts each."""

    environment: str | None = None

    def __init__(self, context: Any) -> None:
        self.context = context

    def state(self, graph: Any) -> tuple[str, Numbers]:
        return exact.text(graph), {node: node for node in graph.nodes}

    def finished(self, graph: Any) -> str | None:
        """The text of the object, if it is not that of its last state."""
        return None

    def action(self, graph: Any, numbers: Numbers, action: Any) -> str:
        kind = action.action.name
        if kind == "Stop":
            return "stop"
        if kind == "AddNode":
            place = f" to node {numbers[action.source]}" if numbers else ""
            return f"add {self.node_name(action.value)}{place}"
        if kind == "SetNodeAttr":
            return f"set {action.attr} {action.value} at node {numbers[action.source]}"
        if kind == "SetEdgeAttr":
            return self.edge_setting(graph, numbers, action)
        return f"add an edge between nodes {_ends(numbers, action)}"

    def node_name(self, value: Any) -> str:
        return str(value)

    def edge_setting(self, graph: Any, numbers: Numbers, action: Any) -> str:
        return f"set {action.attr} {action.value} at edge {_ends(numbers, action)}"


def _ends(numbers: Numbers, action: Any) -> str:
    return "-".join(map(str, sorted([numbers[action.source], numbers[action.target]])))


class SequenceTexts(Texts):
    environment = "sequence"

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self._spell = Sequences(padding=[]).to_text

    def state(self, graph: Any) -> tuple[str, Numbers]:
        return self._spell([self.context.alphabet[token] for token in graph.seq]), {}

    def node_name(self, value: Any) -> str:
        return str(self.context.alphabet[value])


class MoleculeTexts(Texts):
    environment = "molecule"

    def finished(self, graph: Any) -> str | None:
        try:
            return str(self.context.object_to_log_repr(graph)) or None
        except (AssertionError, ValueError, TypeError):  # it is unfinished, or breaks a valence
            return None


class AtomTexts(MoleculeTexts):
    def state(self, graph: Any) -> tuple[str, Numbers]:
        chem = sys.modules["rdkit.Chem"]
        molecule, atoms = chem.RWMol(), {}
        for node, attributes in graph.nodes(data=True):
            atom = chem.Atom(attributes["v"])
            atom.SetFormalCharge(attributes.get("charge", 0))
            atom.SetAtomMapNum(VARIANT * self._variant(attributes))
            atoms[node] = molecule.AddAtom(atom)
        for a, b, kind in graph.edges(data="type", default=chem.BondType.SINGLE):
            molecule.AddBond(atoms[a], atoms[b], kind)
        molecule.UpdatePropertyCache(strict=False)
        numbers = [rank + 1 for rank in chem.CanonicalRankAtoms(molecule)]
        for index, number in enumerate(numbers):
            atom = molecule.GetAtomWithIdx(index)
            atom.SetAtomMapNum(atom.GetAtomMapNum() + number)
        return chem.MolToSmiles(molecule), dict(zip(atoms, numbers, strict=True))

    def _variant(self, attributes: Mapping[str, Any]) -> int:
        """A number for the settings that a half-built molecule does not show; 0 for none."""
        variant = 0
        for name in ("fill_wildcard", "chi", "no_impl", "expl_H"):
            values = self.context.atom_attr_values[name]
            variant = variant * len(values) + values.index(attributes.get(name, values[0]))
        return variant


class FragmentTexts(MoleculeTexts):
    """Fragments stand between dots, and ring-closure numbers join them.

    An end whose stem is not chosen yet is a `~` bond at the fragment's first atom. The text is
    put together without RDKit, which would take longer than sampling the state did.
    """

    def __init__(self, context: Any) -> None:
        super().__init__(context)
        self._atom = cache(self._bracketed)
        self._pieces = [ATOM.split(smiles) for smiles in context.frags_smi]
        # A fragment may be listed again with other stems, or as another isomer or isotope.
        plain = [re.sub(r"@|(?<=\[)\d+", "", smiles) for smiles in context.frags_smi]
        self._repeat = [plain[:i].count(smiles) for i, smiles in enumerate(plain)]

    def node_name(self, value: Any) -> str:
        repeat = f" (variant {self._repeat[value]})" if self._repeat[value] else ""
        return f"{self.context.frags_smi[value]}{repeat}"

    def edge_setting(self, graph: Any, numbers: Numbers, action: Any) -> str:
        node, other = sorted([action.source, action.target], reverse=action.attr == "dst_attach")
        name = self.node_name(graph.nodes[node]["v"])
        return f"attach {name} at stem {action.value} of edge {numbers[node]}-{numbers[other]}"

    def state(self, graph: Any) -> tuple[str, Numbers]:
        fragments = dict(graph.nodes(data="v"))
        links: dict[int, list[tuple[int, int, int]]] = {node: [] for node in fragments}
        for a, b, attributes in graph.edges(data=True):
            stems = attributes.get("src_attach", UNSET), attributes.get("dst_attach", UNSET)
            links[a].append((stems[0], stems[1], b))
            links[b].append((stems[1], stems[0], a))
        numbers = {node: i for i, node in enumerate(_tree_order(fragments, links), 1)}
        return ".".join(self._written(n, fragments, links[n], numbers) for n in numbers), numbers

    def _written(
        self,
        node: int,
        fragments: Mapping[int, int],
        links: list[tuple[int, int, int]],
        numbers: Numbers,
    ) -> str:
        fragment = fragments[node]
        closures, bonds = {0: ""}, {0: 0}
        for stem, other_stem, other in sorted(links, key=lambda link: numbers[link[2]]):
            atom = 0 if stem == UNSET else self.context.frags_stems[fragment][stem]
            # A tree has one edge above each node. The thousands tell stems of one atom apart.
            ranks = self._rank(fragment, stem), self._rank(fragments[other], other_stem)
            above, below = ranks if numbers[node] < numbers[other] else ranks[::-1]
            label = 10 + max(numbers[node], numbers[other]) + 1_000 * above + 10_000 * below
            closure = f"%{label}" if label < 100 else f"%({label})"
            closures[atom] = closures.get(atom, "") + (f"~{closure}" if stem == UNSET else closure)
            bonds[atom] = bonds.get(atom, 0) + (UNSET not in (stem, other_stem))
        pieces = list(self._pieces[fragment])
        for atom, closure in closures.items():
            place = 2 * atom + 1
            if atom == 0:
                number = numbers[node] + VARIANT * self._repeat[fragment]
                pieces[place] = self._atom(fragment, atom, bonds[atom], number)
            elif pieces[place].startswith("["):
                pieces[place] = self._atom(fragment, atom, bonds[atom], 0)
            pieces[place] += closure
        return "".join(pieces)

    def _rank(self, fragment: int, stem: int) -> int:
        stems = self.context.frags_stems[fragment]
        return 0 if stem == UNSET else int(stems[:stem].count(stems[stem]))

    def _bracketed(self, fragment: int, index: int, bonds: int, number: int) -> str:
        """An atom that has given up a hydrogen for each new bond."""
        atom = self.context.frags_mol[fragment].GetAtomWithIdx(index)
        symbol = atom.GetSymbol().lower() if atom.GetIsAromatic() else atom.GetSymbol()
        count, charge = max(0, atom.GetTotalNumHs() - bonds), atom.GetFormalCharge()
        hydrogens = {0: "", 1: "H"}.get(count, f"H{count}")
        sign = {0: "", 1: "+", -1: "-"}.get(charge, f"{charge:+}")
        return f"[{symbol}{hydrogens}{sign}{f':{number}' if number else ''}]"


def _tree_order(
    fragments: Mapping[int, int], links: Mapping[int, list[tuple[int, int, int]]]
) -> list[int]:
    """The nodes, depth first, in an order that does not depend on how they were numbered."""

    def below(node: int, parent: int | None) -> tuple[Any, list[int]]:
        """A key that equal subtrees share, and the subtree's nodes."""
        branches = sorted(
            (stem, other_stem, *below(other, node))
            for stem, other_stem, other in links[node]
            if other != parent
        )
        key = fragments[node], [branch[:3] for branch in branches]
        return key, [node, *(member for branch in branches for member in branch[3])]

    if not fragments:
        return []
    lowest = min(fragments.values())
    return min(below(node, None) for node in fragments if fragments[node] == lowest)[1]


def texts_for(context: Any) -> Texts:
    if hasattr(context, "frags_smi"):
        return FragmentTexts(context)
    if hasattr(context, "atom_attr_values"):
        return AtomTexts(context)
    return SequenceTexts(context) if hasattr(context, "alphabet") else Texts(context)
