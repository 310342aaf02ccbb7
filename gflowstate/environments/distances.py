"""The built-in distances. Each takes some objects, and returns a function that measures to them."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

Measure = Callable[[Sequence[str]], Any]

REMEMBERED_FINGERPRINTS = 100_000


def edit(tokens: Callable[[str], Sequence[str] | None], others: Sequence[str]) -> Measure:
    """Levenshtein's distance: the fewest tokens to insert, delete or replace."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    def spelled(text: str) -> Sequence[str]:
        found = tokens(text)
        return text if found is None or len(found) == len(text) else found  # a str is quicker

    known = list(map(spelled, others))
    return lambda texts: cdist(list(map(spelled, texts)), known, scorer=Levenshtein.distance)


def euclidean(features: Callable[[Sequence[str]], Any], others: Sequence[str]) -> Measure:
    from scipy.spatial.distance import cdist

    def table(texts: Sequence[str]) -> Any:
        return np.asarray(features(texts), np.float64).reshape(len(texts), -1)

    known = table(others)
    return lambda texts: cdist(table(texts), known)


def tanimoto(parse: Callable[[str], Any], others: Sequence[str]) -> Measure:
    """One less the Tanimoto similarity of Morgan fingerprints; NaN for what is no molecule."""
    from rdkit.DataStructs import BulkTanimotoSimilarity

    prints = [_fingerprint(parse, text) for text in others]
    places = [place for place, one in enumerate(prints) if one is not None]
    known = [prints[place] for place in places]

    def measure(texts: Sequence[str]) -> Any:
        table = np.full((len(texts), len(others)), np.nan)
        for row, text in zip(table, texts, strict=True):
            if (one := _fingerprint(parse, text)) is not None:
                row[places] = BulkTanimotoSimilarity(one, known, returnDistance=True)
        return table

    return measure


@lru_cache(REMEMBERED_FINGERPRINTS)
def _fingerprint(parse: Callable[[str], Any], text: str) -> Any:
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    if (molecule := parse(text)) is None:
        return None
    return GetMorganGenerator(radius=2, fpSize=2048).GetFingerprint(molecule)
