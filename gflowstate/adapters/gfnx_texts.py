"""How gfnx's states and actions are written."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from gflowstate.adapters.shared import is_a
from gflowstate.logger.records import Record

FLAGS = ("is_terminal", "is_initial", "is_pad")
BLANK = "_"


def environment(env: Any) -> str:
    if is_a(env, "HypergridEnvironment"):
        return "grid"
    return "sequence" if is_a(env, "SequenceEnvironment", "IsingEnvironment") else "text"


def needed(env: Any, state: Any) -> Record:
    """The arrays that tell states apart. No others leave the device."""
    if is_a(env, "PhyloTreeEnvironment"):
        return {name: state[name] for name in ("left_child", "right_child", "to_root")}
    derived = ("closure_T",) if is_a(env, "DAGEnvironment") else ()
    if is_a(env, "IsingEnvironment"):
        derived = ("time",)
    return {name: array for name, array in vars(state).items() if name not in FLAGS + derived}


def states(env: Any, arrays: Record, steps: list[int]) -> list[list[Any]]:
    """Each trajectory's states, as values for the environment's `to_text`."""
    to_numpy = import_module("numpy").asarray
    columns = {
        name: [row[: count + 1].tolist() for row, count in zip(to_numpy(array), steps, strict=True)]
        for name, array in arrays.items()
    }
    if len(columns) == 1:
        [rows] = columns.values()
    else:
        rows = [
            [dict(zip(columns, values, strict=True)) for values in zip(*row, strict=True)]
            for row in zip(*columns.values(), strict=True)
        ]
    write = _writer(env) if len(columns) == 1 or is_a(env, "PhyloTreeEnvironment") else None
    return [list(map(write, row)) for row in rows] if write else rows


def actions(
    env: Any, taken: Any, steps: list[int], label: Callable[[int], str] | None
) -> list[list[str]]:
    own, stop = label or _labeller(env), getattr(env, "stop_action", None)
    named = cache(lambda action: "stop" if action == stop else own(action))
    return [list(map(named, row[:count])) for row, count in zip(taken.tolist(), steps, strict=True)]


def _alphabet(env: Any) -> dict[int, str]:
    if is_a(env, "BitseqEnvironment"):
        return {token: f"{token:0{env.k}b}" for token in range(env.nchar)}
    letters = {token: letter for letter, token in getattr(env, "char_to_id", {}).items()}
    return {token: letters.get(token, str(token)) for token in range(env.ntoken)}


def _writer(env: Any) -> Callable[[Any], Any] | None:
    if is_a(env, "NonAutoregressiveSequenceEnvironment"):
        letters = _alphabet(env) | {env.pad_token: BLANK}
        return lambda tokens: [letters[token] for token in tokens]
    if is_a(env, "SequenceEnvironment"):
        letters, unwritten = _alphabet(env), (env.pad_token, env.eos_token)
        return lambda tokens: [letters[token] for token in tokens if token not in unwritten]
    if is_a(env, "IsingEnvironment"):
        return lambda spins: [BLANK if spin < 0 else spin for spin in spins]
    if is_a(env, "DAGEnvironment"):
        return _edges
    return _forest if is_a(env, "PhyloTreeEnvironment") else None


def _edges(adjacency: list[list[bool]]) -> str:
    return " ".join(
        f"{a}->{b}" for a, row in enumerate(adjacency) for b, on in enumerate(row) if on
    )


def _forest(state: Record) -> str:
    """Newick trees, whatever order they were joined in."""

    def tree(node: int) -> str:
        if state["left_child"][node] < 0:
            return str(node)
        return "({},{})".format(
            *sorted(map(tree, (state["left_child"][node], state["right_child"][node])))
        )

    return " ".join(sorted(tree(root) for root in state["to_root"] if root >= 0))


def _labeller(env: Any) -> Callable[[int], str]:
    if is_a(env, "HypergridEnvironment"):
        return lambda action: f"increase x{action + 1}"
    if is_a(env, "SequenceEnvironment"):
        letters, size = _alphabet(env), env.nchar
        if is_a(env, "NonAutoregressiveSequenceEnvironment"):
            return lambda action: f"set position {action // size} to {letters[action % size]}"
        if is_a(env, "FixedPrependAppendSequenceEnvironment"):
            return lambda a: f"{'prepend' if a < size else 'append'} {letters[a % size]}"
        if is_a(env, "AutoregressiveSequenceEnvironment", "FixedAutoregressiveSequenceEnvironment"):
            return lambda action: f"append {letters[action]}"
    if is_a(env, "IsingEnvironment"):
        return lambda action: f"set position {action % env.dim} to {action // env.dim}"
    if is_a(env, "DAGEnvironment"):
        return lambda action: "add edge {}->{}".format(*divmod(action, env.num_variables))
    if is_a(env, "PhyloTreeEnvironment"):
        lefts, rights = env.lefts.tolist(), env.rights.tolist()
        return lambda action: f"join trees {lefts[action]} and {rights[action]}"
    return str
