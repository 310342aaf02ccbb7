"""How torchgfn's states and actions are written. Lists are (time, batch), like its tensors."""

from collections.abc import Callable
from functools import cache
from typing import Any

from gflowstate.adapters.shared import is_a
from gflowstate.environments import exact

GRAPH_PARTS = ("x", "edge_index", "edge_attr")


def environment(env: Any) -> str | None:
    if is_a(env, "HyperGrid"):
        return "grid"
    if is_a(env, "BitSequence", "NonAutoregressiveBitSequence", "DiscreteEBM"):
        return "sequence"
    if is_a(env, "DiscreteEnv", "GraphEnv"):
        return "text"
    return "vector" if env.s0.is_floating_point() else "text"


def states(batch: Any) -> Any:
    if not is_a(batch.states, "GraphStates"):
        return batch.states.tensor
    source, lengths = batch.env.s0.x.tolist(), batch.terminating_idx.tolist()
    return [
        [
            _graph(graph, source, batch.env.is_directed) if step < length else None
            for graph, length in zip(graphs, lengths, strict=True)
        ]
        for step, graphs in enumerate(batch.states.data)
    ]


def actions(batch: Any, label: Callable[[Any], str] | None) -> list[list[str | None]]:
    taken = batch.actions.tensor
    if taken.shape[2:] == (1,):
        taken = taken[..., 0]
    rows, lengths = taken.tolist(), batch.terminating_idx.tolist()
    graphs = batch.states.data if label is None and is_a(batch.states, "GraphStates") else None
    label = label or (_labeller(batch.env) if not taken.is_floating_point() else lambda _: "move")
    labels: list[list[str | None]] = [[None] * len(lengths) for _ in rows]
    for i, length in enumerate(lengths):
        for step in range(length - 1):
            if graphs is None:
                labels[step][i] = label(rows[step][i])
            else:
                labels[step][i] = _graph_action(batch.env, graphs[step, i], taken[step, i])
        labels[length - 1][i] = "stop"
    return labels


def _labeller(env: Any) -> Callable[[Any], str]:
    if is_a(env, "HyperGrid") and env.n_actions == env.ndim + 1:
        return cache(lambda action: f"increase x{action + 1}")
    if is_a(env, "BitSequence"):
        words = 2**env.word_size
        return lambda action: f"{'append' if action < words else 'prepend'} {action % words}"
    if is_a(env, "NonAutoregressiveBitSequence"):
        return lambda action: "set position {} to {}".format(*divmod(action, env.n_words))
    if is_a(env, "DiscreteEBM"):
        return lambda action: f"set position {action % env.ndim} to {action // env.ndim}"
    if is_a(env, "SetAddition"):
        return "add item {}".format
    return str


def _graph(graph: Any, source_nodes: list[Any], directed: bool) -> str:
    """`0=2 1=0 0-1=1`: nodes and edges with their classes, whatever order the edges came in.

    Nodes are left out while they are those of the source. Their numbers are part of the state.
    """
    nodes = graph.x.tolist()
    words = [] if nodes == source_nodes else [f"{i}={_value(x)}" for i, x in enumerate(nodes)]
    pairs = graph.edge_index.T.tolist()
    edges = zip(pairs if directed else map(sorted, pairs), graph.edge_attr.tolist(), strict=True)
    words += [_edge(a, b, directed, value) for (a, b), value in sorted(edges)]
    others = sorted(set(graph.keys()).difference(GRAPH_PARTS))
    return " ".join(words + [f"{name}={_value(graph[name])}" for name in others])


def _edge(a: int, b: int, directed: bool, value: Any = 0) -> str:
    ends = f"{a}->{b}" if directed else f"{a}-{b}"
    return ends if value in (0, [0]) else f"{ends}={_value(value)}"


def _value(value: Any) -> str:
    single = isinstance(value, list) and len(value) == 1
    return exact.text(value[0] if single else value).replace(", ", ",")


def _graph_action(env: Any, graph: Any, action: Any) -> str:
    adds_edge, node_class, _, edge_class, _ = action.tolist()
    if not adds_edge:
        return f"add node of class {node_class}"
    a, b = map(int, env.Actions.edge_index_action_to_src_dst(action[4], len(graph.x)))
    return f"add edge {_edge(a, b, env.is_directed, edge_class)}"
