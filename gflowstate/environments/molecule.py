"""Molecules as SMILES, drawn and compared with RDKit."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from gflowstate.environments.base import Environment
from gflowstate.errors import InputError

FINGERPRINT_BITS = 2048
COMMON_SECONDS = 1
COMMON_MOLECULES = 50
DRAWN_CHARACTERS = 1_000


def parse(text: str) -> Any:
    """The molecule, unsanitised if it is only partly built; None if it is not SMILES at all."""
    from rdkit import Chem, rdBase

    # RDKit would read what follows a space as the molecule's name.
    if len(text) > DRAWN_CHARACTERS or len(text.split()) > 1:
        return None
    with rdBase.BlockLogs():
        molecule: Any = Chem.MolFromSmiles(text)
        if not molecule and (molecule := Chem.MolFromSmiles(text, sanitize=False)):
            molecule.UpdatePropertyCache(strict=False)
            Chem.FastFindRings(molecule)
    return molecule


def _draw(molecule: Any, legend: str = "") -> str:
    from rdkit.Chem.Draw import rdMolDraw2D

    canvas = rdMolDraw2D.MolDraw2DSVG(240, 160)
    canvas.drawOptions().prepareMolsBeforeDrawing = False
    canvas.drawOptions().legendFontSize = 12
    canvas.DrawMolecule(rdMolDraw2D.PrepareMolForDrawing(molecule, kekulize=False), legend=legend)
    canvas.FinishDrawing()
    return str(canvas.GetDrawingText())


class Molecule(Environment):
    def observe(self, texts: Sequence[str]) -> None:
        try:
            import rdkit  # noqa: F401
        except ImportError:
            raise InputError("Drawing molecules needs RDKit: run `pip install rdkit`.") from None

    def to_text(self, state: Any) -> str:
        if state is None:
            raise TypeError("None is no molecule; RDKit returns it for SMILES that it cannot read")
        return super().to_text(state)

    def canonical(self, text: str) -> str:
        """RDKit's canonical SMILES."""
        from rdkit import Chem

        molecule = parse(text.strip())
        return text if molecule is None else str(Chem.MolToSmiles(molecule))

    def features(self, texts: Sequence[str]) -> Any:
        """Morgan fingerprints of radius 2."""
        import numpy as np
        from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

        generator = GetMorganGenerator(radius=2, fpSize=FINGERPRINT_BITS)
        table = np.full((len(texts), FINGERPRINT_BITS), np.nan, np.float32)
        for row, text in zip(table, texts, strict=True):
            if (molecule := parse(text)) is not None:
                row[:] = generator.GetFingerprintAsNumPy(molecule)
        return table

    def tokens(self, text: str) -> None:
        return None

    def parts(self, text: str) -> Iterable[str]:
        """Functional groups, ring systems, the chains between them, and the Murcko scaffold."""
        from gflowstate.environments import fragments

        molecule = parse(text)
        return () if molecule is None else fragments.parts(molecule)

    def render(self, text: str) -> str:
        molecule = parse(text)
        return _draw(molecule) if molecule and molecule.GetNumAtoms() else text

    def attributes(self, text: str) -> Mapping[str, Any]:
        if (molecule := parse(text)) is None:
            return {}
        return {"atoms": molecule.GetNumHeavyAtoms(), "rings": molecule.GetRingInfo().NumRings()}

    def summarize(self, texts: Sequence[str]) -> str:
        """The maximum common substructure, as far as it is found within the time limit."""
        from rdkit.Chem import rdFMCS

        molecules = [m for m in map(parse, texts[:COMMON_MOLECULES]) if m and m.GetNumAtoms()]
        if len(molecules) < 2:
            return _draw(molecules[0]) if molecules else super().summarize(texts)
        common = rdFMCS.FindMCS(molecules, timeout=COMMON_SECONDS, ringMatchesRingOnly=True)
        if not common.numAtoms:
            return "No common substructure"
        legend = f"Common to {len(molecules)} of {len(texts):,}"
        return _draw(
            _cut_out(molecules[0], common.queryMol), legend + " (timed out)" * common.canceled
        )


def _cut_out(molecule: Any, pattern: Any) -> Any:
    """The matching part of a molecule, which draws more plainly than the pattern."""
    from rdkit import Chem

    atoms = molecule.GetSubstructMatch(pattern)
    bonds = [
        molecule.GetBondBetweenAtoms(atoms[b.GetBeginAtomIdx()], atoms[b.GetEndAtomIdx()]).GetIdx()
        for b in pattern.GetBonds()
    ]
    return parse(Chem.MolFragmentToSmiles(molecule, atoms, bonds or None))
