"""A hexagonal grid over the projection, and the figures of each bin."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gflowstate.analysis import statistics
from gflowstate.analysis.columns import Columns
from gflowstate.analysis.statistics import Floats, Ints, Mask

ACROSS = 10
ROW_HEIGHT = 3**0.5 / 2
ROW_IDS = 10_000
NOWHERE = -1
COVERAGE_SAMPLES = 5


@dataclass(frozen=True)
class HexGrid:
    """Hexagons that are regular once both axes are drawn equally long."""

    left: float
    bottom: float
    width: float
    height: float
    """Of one hexagon's column spacing, in the units of x and of y."""

    @classmethod
    def over(cls, xy: Floats, across: int) -> "HexGrid":
        placed = xy[~np.isnan(xy[:, 0])]
        low = placed.min(0) if len(placed) else np.zeros(2)
        extent = np.ptp(placed, axis=0) if len(placed) else np.zeros(2)
        size = np.where(extent > 0, extent, 1.0) / across
        return cls(float(low[0]), float(low[1]), float(size[0]), float(size[1]))

    def locate(self, xy: Floats) -> Ints:
        """The bin of each point: that of the nearest centre. NOWHERE for NaN."""
        u = np.nan_to_num((xy[:, 0] - self.left) / self.width)
        v = np.nan_to_num((xy[:, 1] - self.bottom) / self.height) / ROW_HEIGHT
        rows = np.floor(v) + np.array([[0], [1]])
        columns = np.floor(u - rows % 2 / 2 + 0.5)
        distance = (u - columns - rows % 2 / 2) ** 2 + ((v - rows) * ROW_HEIGHT) ** 2
        ids = (rows + 1) * ROW_IDS + columns + 1
        nearest = np.where(distance[1] < distance[0], ids[1], ids[0])
        return np.where(np.isnan(xy[:, 0]), NOWHERE, nearest).astype(np.int64)

    def centres(self, bins: Ints) -> Floats:
        rows, columns = bins // ROW_IDS - 1, bins % ROW_IDS - 1
        x = self.left + (columns + rows % 2 / 2) * self.width
        return np.column_stack([x, self.bottom + rows * ROW_HEIGHT * self.height])

    def corners(self) -> Floats:
        """A closed outline around (0, 0)."""
        angles = np.pi / 6 + np.arange(7) * np.pi / 3
        return np.column_stack([np.cos(angles) * self.width, np.sin(angles) * self.height]) / 3**0.5


def bin_table(
    columns: Columns, samples: pd.DataFrame, grid: HexGrid, bin_of: Ints, estimates: pd.DataFrame
) -> pd.DataFrame:
    """One row per bin that holds a sample or a validation object. `bin_of` is indexed by object."""
    (place, ids), validation = pd.factorize(bin_of, sort=True), columns.validation
    size, sampled, (x, y) = len(ids), samples["object"].to_numpy(), grid.centres(ids).T
    group, reference = place[sampled], place[validation["object"].to_numpy()]
    table = pd.DataFrame({"bin": ids, "x": x, "y": y})
    table["samples"] = np.bincount(group, minlength=size)
    table["objects"] = np.bincount(place[statistics.marked(sampled, len(place))], minlength=size)
    table["validation"] = np.bincount(reference, minlength=size)
    table = table.assign(**statistics.sample_figures(group, samples, size)).drop(columns="slope")
    for name in columns.metrics:
        table[name] = statistics.mean(group, samples[name], size)
    table["correlation_validation"], _ = statistics.regression(
        place[estimates["object"].to_numpy()], estimates["log_reward"], estimates["log_p"], size, 3
    )
    table["imbalance"] = statistics.mean(group, statistics.imbalance(samples), size)
    table["share"] = np.bincount(reference, statistics.shares(validation["log_reward"]), size)
    table = table[(ids != NOWHERE) & (table["samples"] + table["validation"] > 0)]
    share = table.pop("share")
    expected = statistics.ratio(share, share.sum()) * table["samples"].sum()
    too_few = (table["samples"] < COVERAGE_SAMPLES) & (expected < COVERAGE_SAMPLES)
    table = table.assign(
        coverage=_balance(table["objects"], table["validation"]),
        expected=expected,
        reward_coverage=np.where(too_few, np.nan, _balance(table["samples"], share)),
    )
    return pd.DataFrame(table).reset_index(drop=True)


def _balance(seen: "pd.Series[float]", reference: "pd.Series[float]") -> Floats:
    """tanh(ln(a / b)) of the two shares, in a form that holds where either is 0."""
    a, b = statistics.ratio(seen, seen.sum()), statistics.ratio(reference, reference.sum())
    return statistics.ratio(a * a - b * b, a * a + b * b)


def inside(xy: Floats, polygon: Floats) -> Mask:
    """Which points lie within the polygon, by counting crossings."""
    x, y = xy.T
    odd = np.zeros(len(xy), bool)
    for (x1, y1), (x2, y2) in zip(polygon, np.roll(polygon, 1, axis=0), strict=True):
        if y1 != y2:
            odd ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * (x2 - x1) / (y2 - y1))
    return odd
