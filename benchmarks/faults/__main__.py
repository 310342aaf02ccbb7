"""Prints how often the diagnosis names a planted fault, and how often it warns without one."""

import logging
import sys
from argparse import ArgumentParser
from collections import Counter
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.faults.cases import cases
from benchmarks.faults.judging import Outcome, run

LEAST_NAMED = 0.95
MOST_WARNED = 0.02


def main() -> int:
    parser = ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    kinds = sorted({case.kind for case in cases()})
    parser.add_argument(
        "--only", action="append", choices=kinds, metavar="KIND", help=", ".join(kinds)
    )
    parser.add_argument("--verbose", action="store_true", help="show each miss and its findings")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the logs here")
    options = parser.parse_args()
    logging.getLogger("gflowstate").setLevel(logging.ERROR)  # its remarks would bury the results

    outcomes = []
    for case in cases(options.seed):
        if case.kind in (options.only or kinds):
            with TemporaryDirectory() as scratch:
                outcome = run(case, (options.keep or Path(scratch)) / case.name)
            if options.verbose and (outcome.blamed or (case.counts and not outcome.named)):
                print(explained(outcome), file=sys.stderr)
            outcomes.append(outcome)

    faulty = [outcome for outcome in outcomes if outcome.case.fault]
    healthy = [outcome for outcome in outcomes if not outcome.case.fault]
    counted = [outcome for outcome in faulty if outcome.case.counts]
    named, warned = sum(o.named for o in counted), sum(bool(o.blamed) for o in healthy)
    if faulty:
        print(*fault_table(faulty), sep="\n")
        print(f"\nNamed {named} of {len(counted)} faults that count ({named / len(counted):.1%}).")
        print(f"A wrong cause was blamed in {sum(bool(o.blamed) for o in counted)} of them.")
        print("Strengths in brackets are mild, and do not count.\n")
    if healthy:
        print(*healthy_table(healthy), sep="\n")
        print(
            f"\nWarned about {warned} of {len(healthy)} healthy runs ({warned / len(healthy):.1%})."
        )
    return int(named < LEAST_NAMED * len(counted) or warned > MOST_WARNED * len(healthy))


def fault_table(outcomes: list[Outcome]) -> list[str]:
    def label(outcome: Outcome) -> tuple[str, str]:
        case = outcome.case
        strength = f"{case.strength:g}" if case.counts else f"({case.strength:g})"
        return f"`{case.kind}`: {case.variant}", strength

    rows = _head("Fault", "Strength", "Runs", "Named", "Wrongly blamed")
    for cells, group in groupby(outcomes, label):
        runs = list(group)
        rows.append(_row(*cells, len(runs), sum(o.named for o in runs), _blamed(runs)))
    return rows


def healthy_table(outcomes: list[Outcome]) -> list[str]:
    rows = _head("Healthy runs", "Runs", "Called converged", "With a warning")
    for variant, group in groupby(outcomes, lambda outcome: outcome.case.variant):
        runs = list(group)
        converged = sum(o.verdict == "converged" for o in runs)
        rows.append(_row(variant, len(runs), converged, _blamed(runs)))
    return rows


def explained(outcome: Outcome) -> str:
    planted = {name: value for name, value in vars(outcome.truth).items() if value}
    lines = [
        f"{outcome.case.name}: named={outcome.named}, blamed={outcome.blamed}, {outcome.verdict}",
        f"  {outcome.parameters}; planted {planted}",
        *(
            f"  - {f['severity']} {f['kind']} at {f['first']}, value {f['value']}: {f['message']}"
            for f in outcome.findings
        ),
    ]
    return "\n".join(lines)


def _blamed(outcomes: list[Outcome]) -> str:
    kinds = Counter(kind for outcome in outcomes for kind in outcome.blamed)
    runs = sum(bool(outcome.blamed) for outcome in outcomes)
    return f"{runs} ({', '.join(kinds)})" if runs else "0"


def _head(*names: str) -> list[str]:
    return [_row(*names), _row(*["---"] * len(names))]


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    sys.exit(main())
