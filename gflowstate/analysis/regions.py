"""Regions of feature space: the peaks of the reward, and an even partition."""

import numpy as np

from gflowstate.analysis.statistics import Floats, Ints, spaced

MODE_HEIGHT = 0.25
"""A mode's peak reward is at least this share of the highest."""
MODE_VALLEY = 0.5
"""On every way to a higher peak, the reward falls below this share of the mode's own."""
MODE_DISTANCE = 0.05
"""And nothing higher lies within this share of the objects' extent."""
MOST_MODES = 32
NEIGHBOURS = 10
SURVEYED_OBJECTS = 3_000


def basins(points: Floats, log_reward: Floats) -> tuple[Ints, Ints]:
    """For each object the peak that it belongs to, or -1; and the peaks, highest first.

    Objects are linked to their nearest neighbours and flooded from the highest reward down. A
    peak keeps its basin if a deep valley parts it from every higher one. Of many objects, the
    best and an even spread are flooded, and the others join their nearest.
    """
    from scipy.spatial import KDTree

    peak_of = np.full(len(points), -1, np.int64)
    usable = np.flatnonzero(~np.isnan(points[:, 0]) & (log_reward < np.inf))
    if not len(usable):
        return peak_of, usable
    ranked = usable[np.argsort(-log_reward[usable], kind="stable")]
    best = np.arange(min(len(ranked), SURVEYED_OBJECTS))
    chosen = ranked[np.union1d(best, spaced(len(ranked), SURVEYED_OBJECTS))]
    xy, height = points[chosen], log_reward[chosen]
    tree = KDTree(xy)
    near = tree.query(xy, list(range(1, min(NEIGHBOURS + 1, len(xy)) + 1)))[1]
    leader = _flood(near, height)
    reach = MODE_DISTANCE * np.ptp(xy, axis=0).max()
    for peak in np.flatnonzero(leader == np.arange(len(xy)))[1:]:
        distances = np.linalg.norm(xy[:peak] - xy[peak], axis=1)
        if distances.min() <= reach:
            leader[leader == peak] = leader[distances.argmin()]
    peak_of[chosen] = chosen[leader]
    rest = usable[peak_of[usable] < 0]
    peak_of[rest] = peak_of[chosen[tree.query(points[rest], eps=1.0)[1]]] if len(rest) else -1
    return peak_of, chosen[np.unique(leader)]


def mode_cores(points: Floats, log_reward: Floats) -> list[Ints]:
    """For each high mode, its objects that lie above its valley, peak first."""
    peak_of, peaks = basins(points, log_reward)
    depth = np.log(MODE_VALLEY)
    if not len(peaks) or np.ptp(np.clip(log_reward[peak_of >= 0], -1e9, None)) < -depth:
        return []
    cores = []
    for peak in peaks[log_reward[peaks] >= log_reward[peaks[0]] + np.log(MODE_HEIGHT)][:MOST_MODES]:
        core = np.flatnonzero((peak_of == peak) & (log_reward >= log_reward[peak] + depth))
        cores.append(core[np.argsort(-log_reward[core], kind="stable")])
    return cores


def _flood(near: Ints, height: Floats) -> Ints:
    """Points are in descending order of height, so a lower index is a higher point."""
    higher: list[list[int]] = [[] for _ in height]
    for point, others in enumerate(near.tolist()):
        for other in others:
            if other != point:
                higher[max(point, other)].append(min(point, other))
    leader = list(range(len(height)))
    depth = np.log(MODE_VALLEY)

    def peak(point: int) -> int:
        while leader[point] != point:
            leader[point] = leader[leader[point]]
            point = leader[point]
        return point

    for point, others in enumerate(higher):
        if others:
            leader[point] = peak(min(others))
            peaks = sorted({peak(other) for other in others})
            for lower in peaks[1:]:
                if height[point] >= height[lower] + depth:
                    leader[lower] = peaks[0]
    return np.array([peak(point) for point in range(len(height))], np.int64)


def partition(points: Floats, among: Ints, cells: int) -> Ints:
    """The cell of each point, or -1, around centres spread as far apart as `among` allows."""
    from scipy.spatial import KDTree

    placed = ~np.isnan(points[:, 0])
    cell = np.full(len(points), -1, np.int64)
    among = among[placed[among]]
    if len(among):
        candidates = points[among[spaced(len(among), 5_000)]]
        centres = [0]
        distance = np.full(len(candidates), np.inf)
        while len(centres) < cells:
            to_last = np.linalg.norm(candidates - candidates[centres[-1]], axis=1)
            distance = np.minimum(distance, to_last)
            centres.append(int(distance.argmax()))
        cell[placed] = KDTree(candidates[np.unique(centres)]).query(points[placed])[1]
    return cell
