"""Cubic platinum and palladium crystals, built in four steps.

`start`, `SG225`, `SG225 Pt4`, `SG225 Pt4 Pd0`, `SG225 Pt4 Pd0 a=3.9231`: a space group, the atoms
of each element in the cell, and the lattice length in ångströms.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from gflowstate.environments import number_lists, svg
from gflowstate.environments.base import Environment

SITES = {225: (4, 4), 229: (2, 6)}
"""Multiplicities of each group's two smallest Wyckoff positions. An element fills at most one."""
SHORTEST, LONGEST = 3.0, 6.0
PLATINUM_MASS, PALLADIUM_MASS = 195.084, 106.42
GRAMS_PER_CM3 = 1.66054  # one dalton per cubic ångström
TEXT = re.compile(r"start|SG(\d+)(?: Pt(\d+)(?: Pd(\d+)(?: a=(\S+))?)?)?")


class Cell(NamedTuple):
    group: int | None = None
    platinum: int | None = None
    palladium: int | None = None
    length: float | None = None

    @classmethod
    def parse(cls, text: str) -> "Cell":
        if not (found := TEXT.fullmatch(text)):
            raise ValueError(f"{text!r} is not a crystal such as 'SG225 Pt4 Pd0 a=3.92'")
        group, platinum, palladium = (int(part) if part else None for part in found.groups()[:3])
        return cls(group, platinum, palladium, float(found[4]) if found[4] else None)

    @property
    def text(self) -> str:
        parts = zip(("SG", "Pt", "Pd", "a="), self, strict=True)
        return " ".join(f"{name}{value}" for name, value in parts if value is not None) or "start"

    @property
    def formula(self) -> str:
        counts = (("Pt", self.platinum), ("Pd", self.palladium))
        return "".join(f"{element}{count}" for element, count in counts if count)

    @property
    def density(self) -> float:
        """In g/cm³; the reward."""
        mass = (self.platinum or 0) * PLATINUM_MASS + (self.palladium or 0) * PALLADIUM_MASS
        return GRAMS_PER_CM3 * mass / (self.length or LONGEST) ** 3


def compositions(group: int) -> list[tuple[int, int]]:
    """The (platinum, palladium) counts that the group allows."""
    a, b = SITES[group]
    return sorted({(a, 0), (b, 0), (0, a), (0, b), (a, b), (b, a)})


def structures() -> list[tuple[int, int, int]]:
    return [(group, *counts) for group in SITES for counts in compositions(group)]


class Crystal(Environment):
    precisions = (0, 1, 2, 3)

    def to_text(self, state: Any) -> str:
        if isinstance(state, str):
            return state
        cell = Cell(*state)
        counts: list[Any] = [None if n is None else int(n) for n in cell[:3]]
        if counts != list(cell[:3]):
            raise ValueError("a crystal's space group and counts of atoms are whole numbers")
        return Cell._make([*counts, None if cell.length is None else float(cell.length)]).text

    def canonical(self, text: str) -> str:
        structure, mark, length = " ".join(text.split()).partition(" a=")
        return structure + mark + (length and number_lists.canonical_number(length))

    def tokens(self, text: str) -> None:
        return None

    def parts(self, text: str) -> Iterable[str]:
        """The space group, the composition, and both together."""
        cell = Cell.parse(text)
        if cell.palladium is None:
            return [] if cell.group is None else [Cell(cell.group).text]
        return [Cell(cell.group).text, cell.formula, cell._replace(length=None).text]

    def features(self, texts: Sequence[str]) -> Any:
        """The structure's place in the list of all structures, and the lattice length."""
        known: list[object] = list(structures())
        return [(known.index(cell[:3]), cell.length) for cell in map(Cell.parse, texts)]

    def axes(self) -> Mapping[str, Sequence[str]]:
        names = [f"{structure[0]} {Cell(*structure).formula}" for structure in structures()]
        return {"Structure": names, "Lattice length (Å)": []}

    def attributes(self, text: str) -> Mapping[str, Any]:
        cell = Cell.parse(text)
        formula = cell.formula if cell.palladium is not None else None
        return {"space group": cell.group, "composition": formula}

    def coarsen(self, text: str, precision: int) -> str:
        """Round the lattice length to `precision` decimals."""
        cell = Cell.parse(text)
        return cell._replace(length=cell.length and round(cell.length, precision)).text

    def render(self, text: str) -> str:
        if not text.startswith("SG"):  # the source, or a composition alone
            return text
        cell = Cell.parse(text)
        atoms = ["#52606d"] * (cell.platinum or 0) + [svg.ACCENT] * (cell.palladium or 0)
        counts = zip(("Pt", "Pd"), cell[1:3], strict=True)
        return svg.picture(
            130,
            92,
            svg.label(65, 22, f"SG {cell.group}", 20, svg.BLUE),
            svg.label(65, 45, " ".join(f"{e}{'?' if n is None else n}" for e, n in counts), 20),
            *(svg.dot(72 + 14 * i - 7 * len(atoms), 58, 5.5, c) for i, c in enumerate(atoms)),
            svg.label(65, 85, f"a = {cell.length:.4g} Å" if cell.length else "a = ?", 18),
        )

    def summarize(self, texts: Sequence[str]) -> str:
        """For each structure, the span of its lattice lengths."""
        lengths = defaultdict(list)
        for cell in map(Cell.parse, texts):
            lengths[f"{cell.group} {cell.formula}"].append(cell.length or SHORTEST)
        scale = 150 / (LONGEST - SHORTEST)
        elements = []
        for row, (name, values) in enumerate(sorted(lengths.items())):
            low, high, top = min(values), max(values), 8 + 20 * row
            elements += [
                svg.label(45, top + 11, name, 12),
                svg.box(95, top + 4, 150, 6, svg.FAINT),
                svg.box(95 + (low - SHORTEST) * scale, top, 2 + (high - low) * scale, 14, svg.BLUE),
                svg.label(292, top + 11, f"{low:.2f}–{high:.2f} Å", 12),
            ]
        return svg.picture(335, 12 + 20 * len(lengths), *elements)
