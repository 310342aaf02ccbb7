"""The arguments that property tests draw, and how they compare numbers."""

import math

import pytest
from hypothesis import strategies as st

from tests.support import runs

SEEDS = st.integers(0, 5)
SPANS = st.none() | st.tuples(st.integers(-2, 30), st.integers(0, 40))
METRICS = st.sampled_from(["probability", "variance", "change", "frequency"])
DIRECTIONS = st.sampled_from(["forward", "backward"])
TEXTS = st.sampled_from([*runs.TEXTS, "rare 3", "unheard of"])


def close(expected):
    return pytest.approx(
        math.nan if expected is None else expected, rel=1e-9, abs=1e-13, nan_ok=True
    )
