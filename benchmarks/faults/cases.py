"""The benchmark's runs. Each is made from its own seed, so any one can be repeated alone."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import numpy as np
from numpy.random import Generator

from benchmarks.faults.planting import DISCRETE, FAULTS, LISTED, Fault, Truth, UnsuitableSpace
from benchmarks.faults.simulation import Plan
from benchmarks.faults.spaces import SPACES

HEALTHY_RUNS = 8  # of each variant
COUNTED_RUNS = 4  # of each strength that counts
MILD_RUNS = 2
EVERY_SPACE = (*DISCRETE, "continuous")
TRAINED = ("grid", "crystal", "sequence")

Settings = Callable[[Generator], dict[str, Any]]


def _either(random: Generator) -> bool:
    return bool(random.random() < 0.5)


def _powers(random: Generator) -> tuple[float, ...]:
    return tuple(np.linspace(0.5, random.uniform(1.2, 2), random.integers(2, 6)).round(2).tolist())


VARIANTS: dict[str, tuple[tuple[str, ...], Settings]] = {
    "plain": (EVERY_SPACE, lambda r: {}),
    "random actions": (EVERY_SPACE, lambda r: {"epsilon": r.uniform(0.01, 0.3)}),
    "flagged random actions": (
        EVERY_SPACE,
        lambda r: {"epsilon": r.uniform(0.01, 0.3), "flagged": True},
    ),
    "tempered": (EVERY_SPACE, lambda r: {"temperature": r.uniform(1.1, 2), "flagged": _either(r)}),
    "replay": (DISCRETE, lambda r: {"replay": r.uniform(0.2, 0.6), "flagged": _either(r)}),
    "noisy rewards": (LISTED, lambda r: {"reward_noise": r.uniform(0.1, 1)}),
    "text conditions": (DISCRETE, lambda r: {"condition": "text", "powers": _powers(r)}),
    "numeric conditions": (DISCRETE, lambda r: {"condition": "number", "powers": _powers(r)}),
    "continuous conditions": (
        DISCRETE,
        lambda r: {"condition": "continuous", "powers": _powers(r)},
    ),
    "whole validation set": (LISTED, lambda r: {"validation": "whole"}),
    "validation subset": (DISCRETE, lambda r: {"validation": "subset"}),
    "random validation set": (DISCRETE, lambda r: {"validation": "random"}),
    "outliers": (EVERY_SPACE, lambda r: {"outliers": r.uniform(0.001, 0.005)}),
    "rollouts": (DISCRETE, lambda r: {"validation": "random", "rollouts": True}),
}


@dataclass(frozen=True)
class Case:
    """A healthy variant, or a fault at one strength. A trained case's space names its trainer."""

    variant: str
    space: str
    repeat: int
    seed: int
    fault: Fault | None = None
    strength: float = 0.0

    @property
    def kind(self) -> str:
        return self.fault.kind if self.fault else "healthy"

    @property
    def counts(self) -> bool:
        fault = self.fault
        return bool(fault and (fault.mildest_counts or self.strength != fault.strengths[0]))

    @property
    def name(self) -> str:
        strength = f" {self.strength:g}" if self.fault else ""
        return f"{self.kind} {self.variant}{strength} {self.space} {self.repeat}".replace(" ", "-")

    def generator(self) -> Generator:
        return np.random.default_rng([self.seed, crc32(self.name.encode())])

    def plan(self, random: Generator) -> tuple[Plan, Truth]:
        while True:
            with suppress(UnsuitableSpace):
                return self._planted(_varied(self.space, random), random)

    def _planted(self, plan: Plan, random: Generator) -> tuple[Plan, Truth]:
        if self.fault is None:
            plan = replace(plan, **VARIANTS[self.variant][1](random))
            if plan.condition:
                plan.validation = None  # its rewards would belong to one condition
            return plan, Truth()
        plan.spread *= 0.75
        if random.random() < self.fault.late:
            plan.onset = random.uniform(0.5, 0.7)
        if self.fault.explores and random.random() < 0.3:
            plan.epsilon, plan.flagged = random.uniform(0.02, 0.2), _either(random)
        return plan, self.fault.plant(plan, self.strength, random) or Truth()


def cases(seed: int = 0) -> list[Case]:
    random = np.random.default_rng(seed)

    def turns(spaces: tuple[str, ...], runs: int) -> list[tuple[int, str]]:
        return list(enumerate(np.resize(random.permutation(spaces), runs).tolist()))

    found = []
    for fault in FAULTS:
        mild = COUNTED_RUNS if fault.mildest_counts else MILD_RUNS
        strengths = np.repeat(fault.strengths, [mild, COUNTED_RUNS, COUNTED_RUNS]).tolist()
        for repeat, space in turns(fault.spaces, len(strengths)):
            found.append(Case(fault.measure, space, repeat, seed, fault, strengths[repeat]))
    for variant, (spaces, _) in VARIANTS.items():
        found += [Case(variant, space, n, seed) for n, space in turns(spaces, HEALTHY_RUNS)]
    return found + [Case("trained", trainer, 0, seed) for trainer in TRAINED]


def _varied(space: str, random: Generator) -> Plan:
    samples = np.exp(random.uniform(np.log(600), np.log(8_000)))
    batch = int(random.choice([size for size in (4, 8, 16, 32, 64, 128) if samples / size >= 40]))
    plan = Plan(
        SPACES[space](random),
        batches=round(samples / batch),
        batch=batch,
        stride=int(random.choice([1, 1, 5, 10, 50])),
        ramp=random.uniform(0.1, 0.35),
        spread=max(0.0, random.uniform(-0.05, 0.4)),
        drift=float(random.choice([0, 1, 5])),
    )
    plan.labels, plan.loss, plan.log_z, plan.named = (random.random(4) < 0.7).tolist()
    if space != "continuous" and random.random() < 0.3:
        plan.validation = str(random.choice(["whole", "subset", "random"]))
    return plan
