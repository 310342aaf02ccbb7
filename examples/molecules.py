"""Trains a GFlowNet that chains fragments into drug-like molecules, with NumPy and RDKit."""

import sys
from itertools import accumulate

import numpy as np
from rdkit import Chem
from rdkit.Chem import QED, Descriptors

from gflowstate import Logger

# Any of these in a row are a SMILES.
FRAGMENTS = np.array(
    [
        *("C", "C(C)", "N", "O", "C(=O)", "S(=O)(=O)", "C(F)(F)", "C=C", "C(O)", "C(C#N)"),
        *("c1ccc(cc1)", "c1cc(ncc1)", "c1cnc(nc1)", "c1ccc(s1)", "c1cc(on1)", "c1c(Cl)cc(cc1)"),
        *("C1CCC(CC1)", "N1CCN(CC1)", "C1CCC(O1)", "C1CC1", "c1cc2ccccc2c(c1)", "C1COCCN1"),
    ]
)
LENGTH, BATCH, EXPONENT, RATE = 5, 16, 20, 0.15
ITERATIONS = int(sys.argv[2]) if sys.argv[2:] else 600

rng, size = np.random.default_rng(0), len(FRAGMENTS)
anywhere, by_place, by_last = np.zeros(size), np.zeros((LENGTH, size)), np.zeros((size + 1, size))
log_z = 5.0

with Logger(sys.argv[1], environment="molecule") as log:
    for iteration in range(ITERATIONS):
        logits = anywhere + by_place[:, None] + by_last
        log_p = logits - np.logaddexp.reduce(logits, axis=2, keepdims=True)
        picks = np.full((BATCH, LENGTH + 1), size)
        for step in range(LENGTH):
            noisy = log_p[step, picks[:, step]] + rng.gumbel(size=(BATCH, size))
            picks[:, step + 1] = noisy.argmax(axis=1)
        seen, chosen = (np.arange(LENGTH), picks[:, :-1]), picks[:, 1:]
        states = [list(accumulate(row, initial="")) for row in FRAGMENTS[chosen].tolist()]
        molecules = [Chem.MolFromSmiles(walk[-1]) for walk in states]
        qed, log_pf = np.array(list(map(QED.qed, molecules))), log_p[(*seen, chosen)]
        error = log_z + log_pf.sum(axis=1) - EXPONENT * np.log(qed)

        if iteration % 2 == 0:
            log.add_batch(
                iteration,
                states,
                actions=[[f"add {fragment}" for fragment in row] for row in FRAGMENTS[chosen]],
                log_pf=log_pf,
                log_pb=np.zeros_like(log_pf),  # a chain has one parent
                reward=qed**EXPONENT,
                loss=error**2,
                metrics={"qed": qed, "weight": list(map(Descriptors.MolWt, molecules))},
            )

        gradient = np.eye(size)[chosen] - np.exp(log_p[seen])
        gradient *= RATE / BATCH * np.clip(error - error.mean(), -5, 5)[:, None, None]
        anywhere -= gradient.sum(axis=(0, 1)) / LENGTH
        by_place -= gradient.sum(axis=0)
        np.subtract.at(by_last, picks[:, :-1], gradient)
        log_z -= 0.2 * error.mean()
