"""How long states are shortened for labels."""

import pytest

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
