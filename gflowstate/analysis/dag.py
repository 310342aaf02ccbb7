"""Which part of the graph is shown: expanding, collapsing, cutting to size, laying out."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

Pair = tuple[int, int]


@dataclass(frozen=True)
class Expansion:
    """The states that the user added, and the moves out of collapsed states, which are hidden."""

    added: frozenset[int] = frozenset()
    cut: frozenset[Pair] = frozenset()

    def add(self, states: Collection[int]) -> "Expansion":
        """An added state gets its edges from every shown parent, collapsed or not."""
        cut = frozenset(move for move in self.cut if move[1] not in states)
        return Expansion(self.added | set(states), cut)

    def shown(self, roots: Iterable[int], edges: Iterable[Pair]) -> set[Pair]:
        """The edges that can be reached from a root."""
        children = defaultdict(list)
        for edge in edges:
            if edge not in self.cut:
                children[edge[0]].append(edge)
        reached, waiting = set(), list(roots)
        while waiting:
            for edge in children.pop(waiting.pop(), ()):
                reached.add(edge)
                waiting.append(edge[1])
        return reached

    def collapse(self, state: int, roots: Collection[int], edges: Collection[Pair]) -> "Expansion":
        """Hide the state's moves, and drop only the states that no other way reaches."""
        cut = self.cut | {edge for edge in edges if edge[0] == state}
        kept = {node for edge in Expansion(self.added, cut).shown(roots, edges) for node in edge}
        cut = frozenset(move for move in cut if move[0] in kept or move[0] in roots)
        return Expansion(self.added & kept, cut)


def fitting(paths: Sequence[Sequence[int]], links: Collection[int], budget: int) -> list[list[int]]:
    """The states that each of the leading paths adds, as far as `budget` drawn states allow.

    Links are not drawn. Of a first path that is too long, this gives the start.
    """
    first = list(dict.fromkeys(paths[0]))
    places = [index for index, state in enumerate(first) if state not in links]
    if len(places) > budget:
        return [first[: places[budget - 1] + 1]]
    # A tall column of states would shrink the whole drawing, so each depth has a budget too.
    all_fit = len({state for path in paths for state in path if state not in links}) <= budget
    tallest = budget if all_fit else max(2, budget // 10)
    states: set[int] = set()
    at_depth: Counter[int] = Counter()
    added = []
    for path in paths:
        drawn = enumerate(state for state in dict.fromkeys(path) if state not in links)
        depths = [depth for depth, state in drawn if state not in states]
        new = [state for state in dict.fromkeys(path) if state not in states]
        has_room = all(at_depth[depth] < tallest for depth in depths)
        if new and has_room and at_depth.total() + len(depths) <= budget:
            added.append(new)
            states.update(new)
            at_depth.update(depths)
    return added


def layout(nodes: Sequence[int], edges: Sequence[Pair]) -> dict[int, tuple[int, float]]:
    """A layer for each node, by longest path, and a place across it, by barycentre."""
    parents, children = defaultdict(list), defaultdict(list)
    for source, target in edges:
        children[source].append(target)
    order = _topological(nodes, children)
    layer = dict.fromkeys(order, 0)
    position = {node: index for index, node in enumerate(order)}
    for source in order:
        for target in children[source]:
            if position[target] > position[source]:  # the others close cycles
                parents[target].append(source)
                layer[target] = max(layer[target], layer[source] + 1)
    layers: dict[int, list[int]] = defaultdict(list)
    for node in nodes:
        layers[layer[node]].append(node)
    across = {node: i - (len(row) - 1) / 2 for row in layers.values() for i, node in enumerate(row)}
    for neighbours in (parents, children, parents):
        for depth in sorted(layers, reverse=neighbours is children):
            wishes = {n: fmean(across[x] for x in neighbours[n] or [n]) for n in layers[depth]}
            row = sorted(layers[depth], key=lambda node: (wishes[node], across[node]))
            across.update(zip(row, _spread([wishes[node] for node in row]), strict=True))
    return {node: (layer[node], across[node]) for node in nodes}


def _spread(wishes: list[float]) -> list[float]:
    """The places nearest to the ascending wishes that are at least 1 apart."""
    from scipy.optimize import isotonic_regression

    levels = isotonic_regression([wish - index for index, wish in enumerate(wishes)]).x.tolist()
    return [level + index for index, level in enumerate(levels)]


def _topological(nodes: Sequence[int], children: dict[int, list[int]]) -> list[int]:
    """Reverse post-order, without recursion: a trajectory can be thousands of states deep."""
    seen, order = set(), []
    for root in nodes:
        stack = [] if root in seen else [(root, iter(children[root]))]
        seen.add(root)
        while stack:
            child = next((c for c in stack[-1][1] if c not in seen), None)
            if child is None:
                order.append(stack.pop()[0])
            else:
                seen.add(child)
                stack.append((child, iter(children[child])))
    return order[::-1]
