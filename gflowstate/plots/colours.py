"""Colour scales that colour-blind readers can tell apart, on light and dark backgrounds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gflowstate.analysis.statistics import Floats, Mask, floats
from gflowstate.plots.labels import number

# Viridis without its darkest and lightest ends, which vanish on one background or the other.
SEQUENTIAL = ("#4b3f9e", "#38629a", "#27838e", "#21a585", "#56c667", "#a5db36", "#e2d418")
DIVERGING = ("#2166ac", "#6aa5cf", "#c9c6c0", "#e88a68", "#b2182b")
FAULT = ("#c9c6c0", "#e9b48c", "#e88a68", "#d1503f", "#b2182b")
"""For what should be low."""
CATEGORIES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a8a8a")
MILESTONES = {"discovery": CATEGORIES[1], "collapse": "#dc3d43"}
GREY = "#8b929b"
BACKGROUND = "#fefefe"
"""The app's script swaps this for the colour of its theme."""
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
    cut: tuple[bool, bool] = (False, False)
    """Whether outliers lie beyond each end, and so share its colour."""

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
    def robust(cls, values: Any, colours: tuple[str, ...] = SEQUENTIAL) -> "Scale":
        """Without outliers, and logarithmic if that uses the colours more evenly."""
        known = _finite(values)
        if not len(known):
            return cls(0.0, 1.0, colours)
        scales = [cls.over(known[_usual(known)], log=False)]
        if known.min() >= 0 and len(positive := known[known > 0]):
            scales.append(cls.over(positive[_usual(np.log(positive))]))

        def evenness(scale: Scale) -> float:
            counts = np.histogram(scale.position(known), 8, (0, 1))[0]
            return float(np.sqrt(counts).sum())

        best = max(scales, key=evenness)
        cut = bool(known.min() < best.low), bool(known.max() > best.high)
        return replace(best, colours=colours, cut=cut)

    @classmethod
    def of_metric(cls, metric: str, values: Any) -> "Scale":
        return cls.robust(values, FAULT if metric == "loss" else SEQUENTIAL)

    @classmethod
    def of_iterations(cls, span: tuple[int, int]) -> "Scale":
        return cls(span[0], max(span[1], span[0] + 1))

    @classmethod
    def around_zero(
        cls,
        values: Any,
        words: tuple[str, str] | None = None,
        least: float = 1e-3,
        robust: bool = False,
    ) -> "Scale":
        known = _finite(values)
        reach = float(np.abs(known[_usual(known)] if robust else known).max(initial=least))
        cut = bool((known < -reach).any()), bool((known > reach).any())
        return cls(-reach, reach, DIVERGING, words=words, cut=cut)

    def position(self, values: Any) -> Floats:
        """From 0 to 1; NaN stays NaN."""
        clipped = np.clip(floats(values), self.low, self.high)
        value, low, high = (np.log(x) if self.log else x for x in (clipped, self.low, self.high))
        return floats((value - low) / (high - low))

    def at(self, position: float) -> str:
        if np.isnan(position):
            return GREY
        channels = np.array([list(bytes.fromhex(colour[1:])) for colour in self.colours]).T
        stops = np.linspace(0, 1, len(self.colours))
        return "#" + bytes(round(np.interp(position, stops, channel)) for channel in channels).hex()

    def titled(self, title: str) -> str:
        return f"{title} (log scale)" if self.log else title

    def plotly(self, title: str) -> dict[str, Any]:
        """A colour axis for positions."""
        values = (np.geomspace if self.log else np.linspace)(self.low, self.high, 5)
        ticks = [number(value) for value in values]
        if len(set(ticks)) < len(ticks):
            ticks = [f"{value:.7g}" for value in values]
        if self.cut[0]:
            ticks[0] = f"≤ {ticks[0]}"
        if self.cut[1]:
            ticks[-1] = f"≥ {ticks[-1]}"
        if self.words:
            ticks[0] += f"<br>{self.words[0]}"
            ticks[-1] += f"<br>{self.words[1]}"
        bar = {
            "title": {"text": self.titled(title), "side": "right"},
            "tickvals": [0, 0.25, 0.5, 0.75, 1],
            "ticktext": ticks,
            "thickness": 10,
            "len": 0.9,
            "outlinewidth": 0,
        }
        return {"colorscale": self.colours, "cmin": 0, "cmax": 1, "colorbar": bar}


def _finite(values: Any) -> Floats:
    known = floats(values).ravel()
    return known[np.isfinite(known)]


def _usual(values: Floats) -> Mask:
    """Those that lie near the middle four fifths. If these are all alike, none is an outlier."""
    if len(values) < 5:
        return np.ones(len(values), bool)
    low, high = np.quantile(values, [0.1, 0.9], method="nearest")
    reach = (high - low) / 2 if high > low else np.inf
    return np.asarray((values >= low - reach) & (values <= high + reach))
