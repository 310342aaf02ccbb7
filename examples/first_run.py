"""Trains a GFlowNet on DNA strings with trajectory balance, in NumPy. docs/tutorial.md follows it."""

from argparse import ArgumentParser

import numpy as np

from gflowstate import Logger

LETTERS, LENGTH, BATCH = np.array(list("ACGT")), 16, 32

parser = ArgumentParser(description=__doc__)
parser.add_argument("log_dir")
parser.add_argument("--beta", type=float, default=1.0, help="the loss multiplies log R by this")
parser.add_argument("--lr", type=float, default=1.0)
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()

rng = np.random.default_rng(args.seed)
logits = np.zeros((LENGTH, 4, 4))  # by position, previous letter and next letter
log_z = LENGTH * np.log(4)
log = Logger(args.log_dir, environment="sequence", config=args)

for iteration in range(600):
    log_p = logits - np.logaddexp.reduce(logits, axis=2, keepdims=True)
    picks = np.zeros((BATCH, LENGTH + 1), int)
    for step in range(LENGTH):
        noisy = log_p[step, picks[:, step]] + rng.gumbel(size=(BATCH, 4))
        picks[:, step + 1] = noisy.argmax(axis=1)
    seen, chosen = (np.arange(LENGTH), picks[:, :-1]), picks[:, 1:]
    log_pf = log_p[(*seen, chosen)]
    texts = ["".join(row) for row in LETTERS[chosen]]
    log_reward = np.array([text.count("CG") - 0.5 * text.count("T") for text in texts])
    error = log_z + log_pf.sum(axis=1) - args.beta * log_reward

    if iteration % 5 == 0:
        log.add_batch(
            iteration,
            [[text[:end] for end in range(LENGTH + 1)] for text in texts],
            actions=[list(text) for text in texts],
            log_pf=log_pf,
            log_pb=np.zeros_like(log_pf),  # a string has one parent
            log_reward=log_reward,
            loss=error**2,
            metrics={"log_z": log_z},
        )

    if iteration % 100 == 99:
        print(f"iteration {iteration}: loss {np.mean(error**2):.4f}")

    gradient = (np.eye(4)[chosen] - np.exp(log_p[seen])) * (error - error.mean())[:, None, None]
    np.subtract.at(logits, seen, args.lr * gradient / BATCH)
    log_z -= 0.2 * error.mean()

log.close()
