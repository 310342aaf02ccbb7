"""Which of a file's columns holds which field."""

from collections.abc import Iterable, Mapping, Sequence

from gflowstate.errors import InputError, shorten
from gflowstate.logger.records import field_name

ColumnNames = Mapping[str, str]
"""For a field, the name of its column. A file that has no such column is read as usual."""

USUAL = {
    "state": ("smiles", "smi", "canonical_smiles", "sequence", "seq", "readable"),
    "states": (),
    "reward": ("r", "rewards", "total_reward"),
    "log_reward": ("log_r", "logr", "logreward", "log_rewards"),
    "iteration": ("iter",),
    "trajectory": ("traj", "traj_id", "trajectory_id"),
    "step": (),
    "action": (),
    "actions": (),
    "log_pf": ("logpf", "log_p_f", "logp_f", "log_pfs"),
    "log_pb": ("logpb", "log_p_b", "logp_b", "log_pbs"),
    "total_log_pf": (),
    "total_log_pb": (),
    "loss": (),
    "features": (),
    "condition": (),
    "on_policy": (),
}
"""Every field, with the other names that it is known by."""
ALTERNATIVES = ({"reward", "log_reward"}, {"state", "states"})
LISTED_COLUMNS = 60


def column_name(cell: str) -> str:
    return field_name(cell.strip().strip('"'))


def fields_of(header: Sequence[str], columns: ColumnNames) -> list[str]:
    """What each column is read as. One that gives way to a chosen column gets no name."""
    names = list(map(column_name, header))
    chosen = {column_name(name): column_name(field) for field, name in columns.items()}
    replaced = {one for name in names if name in chosen for one in _alternatives(chosen[name])}
    names = [chosen.get(name, "" if name in replaced else name) for name in names]
    seen: set[str] = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(f"the column {shorten(name)!r} appears twice")
        seen.add(name)
    for field, usual in USUAL.items():
        found = [name for name in names if name in usual]
        if not found or seen & _alternatives(field):
            continue
        if len(found) > 1:
            raise InputError(
                f"{field!r} could be any of {listed(found)}. Choose with --column {field}=NAME"
            )
        names[names.index(found[0])] = field
    return names


def may_hold_states(header: Iterable[str], columns: ColumnNames) -> bool:
    names = {"state", "states", *USUAL["state"]}
    names |= {column_name(name) for field, name in columns.items() if column_name(field) in names}
    return not names.isdisjoint(map(column_name, header))


def missing(problem: str, field: str, header: Iterable[str]) -> str:
    return f"{problem}. Its columns are {listed(header)}. Name one with --column {field}=NAME"


def listed(header: Iterable[str]) -> str:
    names = [repr(shorten(name)) for name in dict.fromkeys(header) if name.strip()]
    more = [f"{len(names) - LISTED_COLUMNS:,} more"] if len(names) > LISTED_COLUMNS else []
    return ", ".join(names[:LISTED_COLUMNS] + more) or "none"


def _alternatives(field: str) -> set[str]:
    return next((fields for fields in ALTERNATIVES if field in fields), {field})
