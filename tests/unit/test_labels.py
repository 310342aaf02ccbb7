"""How long states are shortened for labels."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gflowstate.plots.distinct import distinct_labels
from gflowstate.plots.labels import abridge


@pytest.mark.parametrize(
    ("state", "label"),
    [
        ("a=3.141592653589793", "a=3.141592653589793"),
        ("SG229 Pt6 Pd2 a=3.141592653589793", "SG229 Pt6 Pd2 a=3.14…"),
        ("0.000123456789 1.000000001e-5", "0.00012… 1.00…e-5"),
        ("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "ABCDEFG…MNOPQRSTUVWXYZ"),
    ],
)
def test_a_label_keeps_what_tells_states_apart(state, label):
    assert abridge(state, 22) == label


@given(st.sets(st.integers(0, 59), min_size=1, max_size=8))
def test_texts_that_differ_only_in_their_middle_get_different_labels(places):
    line = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWX"
    texts = [f"{line[:place]}#{line[place + 1 :]}" for place in places]
    labels = distinct_labels(texts, 14)
    assert len(set(labels.values())) == len(texts) and max(map(len, labels.values())) <= 14
