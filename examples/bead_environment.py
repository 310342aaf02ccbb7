"""An environment of one's own: strings of coloured beads, rewarded for alternating.

python examples/bead_environment.py
gflowstate import runs/beads --environment examples/bead_environment.py:Beads
"""

import math
import random
from itertools import pairwise

from gflowstate import Environment, Logger

COLOURS = {"b": "#0072b2", "o": "#e69f00", "g": "#009e73"}
LENGTH = 6


def changes(beads):
    return sum(a != b for a, b in pairwise(beads))


class Beads(Environment):
    def to_text(self, state):
        return "".join(state)

    def features(self, texts):
        return [[changes(text), text.count("b")] for text in texts]

    def render(self, text):
        beads = "".join(
            f'<circle cx="{10 + 20 * place}" cy="20" r="9" fill="{COLOURS[bead]}"/>'
            for place, bead in enumerate(text)
        )
        return f'<svg width="120" height="40" viewBox="0 0 120 40">{beads}</svg>'

    def attributes(self, text):
        return {"changes": changes(text)}


if __name__ == "__main__":
    random.seed(0)
    with Logger("runs/beads", environment=Beads) as log:
        for iteration in range(400):  # a uniform policy stands in for yours
            beads = random.choices(list(COLOURS), k=LENGTH)
            log.add(
                iteration,
                [beads[:length] for length in range(LENGTH + 1)],
                actions=beads,
                log_pf=[-math.log(len(COLOURS))] * LENGTH,
                log_pb=[0.0] * LENGTH,
                reward=2.0 ** changes(beads),
            )
