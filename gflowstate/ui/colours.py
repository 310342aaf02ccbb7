"""Colour scales that colour-blind readers can tell apart, on light and dark pages."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gflowstate.analysis.statistics import Floats, floats

# Viridis without its darkest and lightest ends, which vanish on one page or the other.
SEQUENTIAL = ("#4b3f9e", "#38629a", "#27838e", "#21a585", "#56c667", "#a5db36", "#e2d418")
DIVERGING = ("#2166ac", "#6aa5cf", "#c9c6c0", "#e88a68", "#b2182b")
CATEGORIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a8a8a")
UNDEFINED = "#8b929b"
HIGHLIGHT = "#e8336d"
LOG_RATIO = 100
"""Values that span this factor get a log scale."""


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    colours: tuple[str, ...] = SEQUENTIAL
    log: bool = False
    words: tuple[str, str] | None = None
    """What the two ends mean."""

    @classmethod
    def over(cls, values: Any, log: bool = True) -> "Scale":
        known = _finite(values)
        if not len(known):
            return cls(0.0, 1.0)
        low, high, positive = float(known.min()), float(known.max()), known[known > 0]
        if log and low >= 0 and len(positive) and high / LOG_RATIO >= positive.min():
            return cls(float(positive.min()), high, log=True)
        return cls(low, high) if high > low else cls(min(0.0, low), max(0.0, high) if high else 1.0)

    @classmethod
    def around_zero(
        cls, values: Any, words: tuple[str, str] | None = None, least: float = 1e-3
    ) -> "Scale":
        reach = float(np.abs(_finite(values)).max(initial=least))
        return cls(-reach, reach, DIVERGING, words=words)

    def position(self, values: Any) -> Floats:
        """From 0 to 1; NaN stays NaN."""
        clipped = np.clip(floats(values), self.low, self.high)
        value, low, high = (np.log(x) if self.log else x for x in (clipped, self.low, self.high))
        return floats((value - low) / (high - low))

    def at(self, position: float) -> str:
        if np.isnan(position):
            return UNDEFINED
        channels = np.array([list(bytes.fromhex(colour[1:])) for colour in self.colours]).T
        stops = np.linspace(0, 1, len(self.colours))
        return "#" + bytes(round(np.interp(position, stops, channel)) for channel in channels).hex()

    def ticks(self) -> tuple[list[float], list[str]]:
        values = (np.geomspace if self.log else np.linspace)(self.low, self.high, 5)
        labels = [number(value) for value in values]
        if len(set(labels)) < len(labels):
            labels = [f"{value:.7g}" for value in values]
        if self.words:
            labels[0], labels[-1] = (
                f"{labels[0]}<br>{self.words[0]}",
                f"{labels[-1]}<br>{self.words[1]}",
            )
        return [0, 0.25, 0.5, 0.75, 1], labels

    def plotly(self, title: str) -> dict[str, Any]:
        """A colour axis for positions."""
        places, labels = self.ticks()
        return {
            "colorscale": [
                [i / (len(self.colours) - 1), colour] for i, colour in enumerate(self.colours)
            ],
            "cmin": 0,
            "cmax": 1,
            "colorbar": {
                "title": {"text": title + " (log scale)" * self.log, "side": "right"},
                "tickvals": places,
                "ticktext": labels,
                "thickness": 10,
                "len": 0.9,
                "outlinewidth": 0,
            },
        }


def number(value: Any) -> str:
    if value is None or np.isnan(value):
        return "unknown"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def _finite(values: Any) -> Floats:
    known = floats(values).ravel()
    return known[np.isfinite(known)]
