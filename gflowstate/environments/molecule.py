"""Molecules as SMILES, drawn and compared with RDKit."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from gflowstate.environments.base import Environment
from gflowstate.errors import InputError

FINGERPRINT_BITS = 2048
SURVEYED_MOLECULES = 200
SHOWN_PARTS = 3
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


def _draw(molecules: Sequence[Any], width: int, height: int, legends: Sequence[str] = ()) -> str:
    """Side by side, each in a panel of this size."""
    from rdkit.Chem.Draw import rdMolDraw2D

    canvas = rdMolDraw2D.MolDraw2DSVG(width * len(molecules), height, width, height)
    options: Any = canvas.drawOptions()
    options.prepareMolsBeforeDrawing = False
    options.legendFontSize, options.legendFraction = 13, 0.2
    # Most pictures are shown at half their size, where atoms must still be told apart.
    options.padding, options.minFontSize = 0.03, 14
    prepared = [rdMolDraw2D.PrepareMolForDrawing(one, kekulize=False) for one in molecules]
    canvas.DrawMolecules(prepared, legends=list(legends) or None)
    canvas.FinishDrawing()
    return str(canvas.GetDrawingText())


def _surveyed(texts: Sequence[str]) -> Sequence[str]:
    return texts[:: 1 + len(texts) // SURVEYED_MOLECULES]


class Molecule(Environment):
    _observed: Sequence[str] = ()

    def observe(self, texts: Sequence[str]) -> None:
        try:
            import rdkit  # noqa: F401
        except ImportError:
            raise InputError("Drawing molecules needs RDKit: run `pip install rdkit`.") from None
        self._observed = _surveyed(texts)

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

    def distances_to(self, others: Sequence[str]) -> Callable[[Sequence[str]], Any]:
        """One less the Tanimoto similarity of the fingerprints."""
        from gflowstate.environments import distances

        return distances.tanimoto(parse, others)

    def scaffold(self, text: str) -> str | None:
        from gflowstate.environments import fragments

        molecule = parse(text)
        return None if molecule is None else fragments.scaffold(molecule)

    def tokens(self, text: str) -> None:
        return None

    def parts(self, text: str) -> Iterable[str]:
        """Functional groups, ring systems, the chains between them, and the Murcko scaffold."""
        from gflowstate.environments import fragments

        molecule = parse(text)
        return () if molecule is None else fragments.parts(molecule)

    def render(self, text: str) -> str:
        molecule = parse(text)
        return _draw([molecule], 240, 160) if molecule and molecule.GetNumAtoms() else text

    def attributes(self, text: str) -> Mapping[str, Any]:
        if (molecule := parse(text)) is None:
            return {}
        return {"atoms": molecule.GetNumHeavyAtoms(), "rings": molecule.GetRingInfo().NumRings()}

    def summarize(self, texts: Sequence[str]) -> str:
        """The parts whose share among these molecules most exceeds that in the whole run."""
        here, usual = self._shares(_surveyed(texts)), self._usual_shares
        ranked = sorted(here, key=lambda part: (usual.get(part, 0) - here[part], -len(part), part))
        drawn = [(part, one) for part in ranked[:SHOWN_PARTS] if (one := parse(part))]
        if not drawn:
            return super().summarize(texts)
        legends = [f"{here[p]:.0%} here, {usual.get(p, 0):.0%} overall" for p, _ in drawn]
        return _draw([one for _, one in drawn], 160, 100, legends)

    @cached_property
    def _usual_shares(self) -> dict[str, float]:
        return self._shares(self._observed)

    def _shares(self, texts: Sequence[str]) -> dict[str, float]:
        counts = Counter(part for text in texts for part in self.parts(text))
        return {part: count / len(texts) for part, count in counts.items()}
