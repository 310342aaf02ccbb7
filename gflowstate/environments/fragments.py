"""The parts of a molecule: ring systems, chains, functional groups and its scaffold, as SMILES."""

from functools import cache, lru_cache
from typing import Any

from rdkit import Chem, rdBase

CUT = "[R]-!@*"
"""Cutting these bonds leaves ring systems, and the chains on and between them."""
CHAIN_ATOMS = 3
GROUPS = {
    "*C(=O)O": "[#6][CX3](=O)[OX2H,OX1-]",
    "*OC(*)=O": "[#6][CX3](=O)O[#6]",
    "*C(=O)N(*)*": "[CX3](=O)[NX3]",
    "*C(*)=O": "[#6][CX3](=O)[#6]",
    "*C=O": "[#6][CX3H]=O",
    "*C#N": "C#[NX1]",
    "*C#C*": "C#C",
    "*C=C*": "C=!@C",
    "*C(=N)N": "[CX3](=!@N)[NX3]",
    "*C(F)(F)F": "C(F)(F)F",
    "*[N+](=O)[O-]": "[N+](=O)[O-]",
    "*S(*)(=O)=O": "[SX4](=O)=O",
    "*P(=O)(O)O": "P(=O)(O)O",
    "*O*": "[OX2;!R;!$(OC=O)]([#6])[#6]",
    "*S*": "[SX2;!R]([#6])[#6]",
    "*O": "[OX2H][#6;!$(C=O)]",
    "*S": "[SX2H][#6]",
    "*N": "[NX3H2][#6;!$(C=[O,N,S])]",
    "*F": "F[#6;!$(C(F)(F)F)]",
    "*Cl": "Cl[#6]",
    "*Br": "Br[#6]",
    "*I": "I[#6]",
}
"""Each functional group as it is drawn, and the SMARTS that finds it."""


def parts(molecule: Any) -> list[str]:
    """The molecule loses its stereochemistry, which would split one part into several."""
    Chem.RemoveStereochemistry(molecule)
    found = [name for name, smarts in GROUPS.items() if molecule.HasSubstructMatch(_query(smarts))]
    ends = molecule.GetSubstructMatches(_query(CUT))
    bonds = [molecule.GetBondBetweenAtoms(a, b).GetIdx() for a, b in ends]
    with rdBase.BlockLogs():
        pieces = Chem.FragmentOnBonds(molecule, bonds, addDummies=False) if bonds else molecule
        texts = Chem.MolToSmiles(pieces, canonical=False).split(".")
        found += filter(None, map(_piece, texts))
    return list(dict.fromkeys(filter(None, [*found, scaffold(molecule)])))


def scaffold(molecule: Any) -> str | None:
    """The Bemis-Murcko scaffold without stereochemistry; None for a molecule that has no ring."""
    if not molecule.GetRingInfo().NumRings():
        return None
    Chem.RemoveStereochemistry(molecule)
    with rdBase.BlockLogs():
        core = Chem.MurckoDecompose(molecule)
        core.ClearComputedProps()
        core.UpdatePropertyCache(strict=False)
        Chem.FastFindRings(core)
        return str(Chem.MolToSmiles(core))


@cache
def _query(smarts: str) -> Any:
    return Chem.MolFromSmarts(smarts)


@lru_cache(50_000)
def _piece(smiles: str) -> str | None:
    """Canonical SMILES; None for a scrap, which is a short chain or one of carbon alone."""
    piece: Any = Chem.MolFromSmiles(smiles)
    if piece is None:
        return None
    telling = piece.GetNumAtoms() >= CHAIN_ATOMS and piece.HasSubstructMatch(_query("[!#6;!#0]"))
    return str(Chem.MolToSmiles(piece)) if telling or piece.GetRingInfo().NumRings() else None
