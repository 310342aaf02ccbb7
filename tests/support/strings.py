"""Exact samplers of strings that are seen once, with faults to plant."""

import math
import random

LETTERS = "ABCD"
ENERGY = {"A": 0.3, "B": 0.0, "C": -0.4, "D": 0.1}
MOTIF, BONUS = "BAD", 3.0


def log_reward(text):
    return sum(map(ENERGY.get, text)) + BONUS * (MOTIF in text)


def exact_strings(
    iterations, length=12, batch=16, seed=0, power=1.0, bonus=BONUS, bias=None, epsilon=0.0
):
    """Appends letters in proportion to the reward to this power. `bias(text, letter)` bends logits."""
    rng, flows = random.Random(seed), {}

    def key(text):
        return len(text), MOTIF in text or text[-2:]

    def log_flow(text):
        """Less the energy so far, so that it depends on the key alone."""
        if key(text) not in flows:
            ends = power * bonus * (MOTIF in text)
            flows[key(text)] = ends if len(text) == length else total(logits(text))
        return flows[key(text)]

    def logits(text):
        return [power * ENERGY[letter] + log_flow(text + letter) for letter in LETTERS]

    def total(values):
        return math.log(sum(map(math.exp, values)))

    records = []
    for iteration in iterations:
        for _ in range(batch):
            text, log_pf = "", []
            while len(text) < length:
                bent = [
                    x + (bias(text, c) if bias else 0)
                    for x, c in zip(logits(text), LETTERS, strict=True)
                ]
                weights = [math.exp(x) for x in bent]
                if rng.random() < epsilon:
                    weights = [weight > 0 for weight in weights]
                (choice,) = rng.choices(range(4), weights)
                text += LETTERS[choice]
                log_pf.append(bent[choice] - total(bent))
            records.append(
                {
                    "iteration": iteration,
                    "states": [text[:n] for n in range(length + 1)],
                    "actions": [f"add {letter}" for letter in text],
                    "log_pf": log_pf,
                    "log_pb": [0.0] * length,
                    "log_reward": log_reward(text),
                    "loss": 0.0,
                }
            )
    return records
