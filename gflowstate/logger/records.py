"""What a record may hold. The logger and every reader check records here."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from gflowstate.environments import exact
from gflowstate.errors import InputError, shorten
from gflowstate.logger import configs, limits

Record = dict[str, Any]

SCALARS = ("reward", "log_reward", "loss", "total_log_pf", "total_log_pb")
OBJECT_FIELDS = frozenset({"kind", "reward", "log_reward", "metrics", "features"})
STEP_FIELDS = ("states", "log_pf", "log_pb", "actions")
TRAJECTORY_FIELDS = OBJECT_FIELDS | {"iteration", "condition", "on_policy", *STEP_FIELDS, *SCALARS}
WRITER_FIELDS = frozenset({"job", "pid", "launched", "rank"})
FIELDS = {
    "trajectory": TRAJECTORY_FIELDS,
    "rollout": TRAJECTORY_FIELDS,
    "validation": OBJECT_FIELDS | {"state"},
    "header": WRITER_FIELDS | {"kind", "format", "environment", "config", "condition"},
    "clock": frozenset({"kind", "time"}),
}
PLAIN_NUMBERS = {float, type(None)}


class FieldError(InputError):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"field '{shorten(field)}' {problem}")


def field_name(name: str) -> str:
    """`Log PF ` and `log-pf` both mean `log_pf`."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def check(raw: Any, ignored: set[str] | None = None) -> Record:
    """The record with plain values and no null fields. Unknown fields are named in `ignored`."""
    if not isinstance(raw, dict):
        raise InputError(f"a record must be a JSON object, not {_show(raw)}")
    if "kind" in raw or not raw.keys() <= TRAJECTORY_FIELDS:
        raw = _known_fields(raw, set() if ignored is None else ignored)
    record = {name: value for name, value in raw.items() if value is not None}
    kind = record.get("kind")
    if kind == "header":
        return _header(record)
    if kind == "clock":
        return _clock(record)
    for name in SCALARS:
        if name in record and type(record[name]) is not float:
            record[name] = number(name, record[name])
    if kind == "validation":
        _texts("state", [_required(record, "state")])
    else:
        _trajectory(record)
    _object(record)
    return record


def number(field: str, value: Any) -> float:
    try:
        if not isinstance(value, bool):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise FieldError(field, f"must be a number, not {_show(value)}")


def whole_number(field: str, value: Any) -> int:
    result = number(field, value)
    if not result.is_integer() or abs(result) >= 2**53:
        raise FieldError(field, f"must be a whole number below 2**53, not {_show(value)}")
    return int(result)


def _known_fields(raw: Record, ignored: set[str]) -> Record:
    named = {field_name(name): value for name, value in raw.items()}
    if len(named) < len(raw):
        raise InputError("two fields have the same name, apart from case or spaces")
    kind = str(named.pop("kind", None) or "trajectory").strip().lower()
    if kind not in FIELDS:
        raise FieldError("kind", f"must be one of {', '.join(FIELDS)}, not {_show(kind)}")
    if len(ignored) < 20:
        ignored.update(map(shorten, list(named.keys() - FIELDS[kind])[:20]))
    known = {name: value for name, value in named.items() if name in FIELDS[kind]}
    return known if kind == "trajectory" else {"kind": kind, **known}


def _header(record: Record) -> Record:
    version = whole_number("format", _required(record, "format"))
    if version > limits.LOG_FORMAT:
        raise InputError(
            f"this log has format {version}, and this version reads up to {limits.LOG_FORMAT}. "
            "Upgrade GFlowState"
        )
    _texts("environment", [record.get("environment", "")])
    _texts("condition", [record.get("condition", "")], limits.NAME_CHARACTERS)
    _texts("job", [record.get("job", "")], limits.NAME_CHARACTERS)
    if "config" in record:
        record["config"] = settings(record["config"])
    return record


def _clock(record: Record) -> Record:
    record["time"] = number("time", _required(record, "time"))
    if not math.isfinite(record["time"]):
        raise FieldError("time", f"must be finite, not {record['time']}")
    return record


def settings(config: Any, prefix: str = "") -> Record:
    """A config with nested names joined by dots, and values that are not JSON as text."""
    config = configs.plain(config)
    if not isinstance(config, Mapping) or len(prefix) > limits.NAME_CHARACTERS:
        raise FieldError(
            "config",
            "must map short names to values: a dict, a dataclass, a namespace or an OmegaConf config",
        )
    flat: Record = {}
    for key, given in config.items():
        if isinstance(value := configs.plain(given), Mapping):
            flat |= settings(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    if len(flat) > limits.METRICS:
        raise FieldError("config", f"has more than {limits.METRICS:,} settings")
    text = json.dumps(flat, default=configs.for_json, skipkeys=True, ensure_ascii=False)
    _texts("config", [text])
    return dict(json.loads(text))


def _trajectory(record: Record) -> None:
    record["iteration"] = whole_number("iteration", _required(record, "iteration"))
    states = _list("states", _required(record, "states"))
    if not 0 < len(states) <= limits.TRAJECTORY_STATES:
        raise FieldError(
            "states", f"has {len(states):,} entries; it needs 1 to {limits.TRAJECTORY_STATES:,}"
        )
    _texts("states", states)
    moves = len(states) - 1
    for field, most in (("log_pf", moves + 1), ("log_pb", moves), ("actions", moves + 1)):
        if field not in record:
            continue
        values = _list(field, record[field])
        if not moves <= len(values) <= most:
            with_stop = f", or {most} with the stop action" if most > moves else ""
            raise FieldError(
                field, f"has {len(values)} entries; {len(states)} states need {moves}{with_stop}"
            )
        record[field] = _labels(values) if field == "actions" else _numbers(field, values)
    if isinstance(condition := record.get("condition"), str):
        _texts("condition", [condition])
    elif isinstance(condition, int | float):
        record["condition"] = _named_numbers("condition", {"condition": condition})
    elif condition is not None:
        if not isinstance(condition, Mapping):
            raise FieldError("condition", 'must be a text, or named numbers such as {"beta": 32}')
        record["condition"] = _named_numbers("condition", condition)
    if (on_policy := record.get("on_policy")) is not None:
        if on_policy not in (True, False):
            raise FieldError("on_policy", f"must be true or false, not {_show(on_policy)}")
        record["on_policy"] = bool(on_policy)
    if record.get("kind") == "rollout":
        for field in ("log_pf", "log_pb"):
            if f"total_{field}" not in record and None in record.get(field, [None]):
                raise FieldError(field, "must be known at every step of a rollout")


def _object(record: Record) -> None:
    if "reward" not in record and "log_reward" not in record and "state" not in record:
        raise FieldError("reward", "is missing; give reward or log_reward")
    if -math.inf < record.get("reward", 0) < 0:
        raise FieldError("reward", f"is negative ({record['reward']}); is it a log_reward?")
    if "features" in record:
        features = record["features"] = _numbers("features", _list("features", record["features"]))
        if len(features) > limits.FEATURES:
            raise FieldError("features", f"has more than {limits.FEATURES:,} entries")
    if "metrics" in record:
        record["metrics"] = _named_numbers("metrics", record["metrics"])


def _named_numbers(field: str, values: Any) -> Record:
    if not isinstance(values, Mapping) or len(values) > limits.METRICS:
        raise FieldError(field, f"must map at most {limits.METRICS:,} names to numbers")
    _texts(field, list(values), limits.NAME_CHARACTERS)
    return {
        name: float(value) if isinstance(value, float | bool) else number(f"{field}.{name}", value)
        for name, value in values.items()
        if value is not None
    }


def _required(record: Record, field: str) -> Any:
    if field not in record:
        raise FieldError(field, "is missing")
    return record[field]


def _list(field: str, value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise FieldError(field, f"must be a list, not {_show(value)}")
    return value


def _numbers(field: str, values: list[Any]) -> list[Any]:
    if PLAIN_NUMBERS.issuperset(map(type, values)):
        return values
    return [None if value is None else number(field, value) for value in values]


def _labels(values: list[Any]) -> list[Any]:
    try:
        _texts("actions", values)
        return values
    except FieldError:  # some are not text
        pass
    labels = [None if value is None else _label(value) for value in values]
    _texts("actions", [label for label in labels if label])
    return labels


def _label(action: Any) -> str:
    if hasattr(action, "tolist") or isinstance(action, list | tuple | dict | set | frozenset):
        with suppress(TypeError):
            return exact.text(action)
    kind: Any = type(action)
    if kind.__repr__ is object.__repr__ and kind.__str__ is object.__str__:
        raise FieldError("actions", f"holds a {kind.__name__}, which has no text. Pass labels")
    return str(action)


def _texts(field: str, values: list[Any], longest: int = limits.TEXT_CHARACTERS) -> None:
    try:
        size = len("".join(values).encode())
    except TypeError:
        wrong = next(value for value in values if not isinstance(value, str))
        raise FieldError(field, f"must hold text, not {_show(wrong)}") from None
    except UnicodeEncodeError:
        raise FieldError(field, "holds a text that is not valid Unicode") from None
    if size > longest and max(map(len, values)) > longest:
        raise FieldError(field, f"holds a text of more than {longest:,} characters")


def _show(value: Any) -> str:
    return f"a {type(value).__name__}" if isinstance(value, list | dict) else shorten(repr(value))
