"""Logs trajectories during training, with the standard library alone."""

import atexit
import json
import os
import secrets
import time
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any, TypeVar

from gflowstate.environments import registry
from gflowstate.errors import InputError
from gflowstate.logger import batches, limits, process, records
from gflowstate.logger.batches import plain
from gflowstate.logger.log_file import LogFile, clock
from gflowstate.logger.records import FieldError, Record

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
Self = TypeVar("Self", bound="Logger")


def line(record: Record) -> bytes:
    return (_encode(record) + "\n").encode()


def header(environment: str | None, config: Any = None) -> Record:
    """A log names only environments that are installed, never a file to run."""
    named = environment in registry.BUILT_IN or environment in registry.names()
    return {
        "kind": "header",
        "format": limits.LOG_FORMAT,
        "environment": environment if named else None,
        "config": None if config is None else records.settings(config),
    }


def _given(arguments: Record, names: Set[str] = records.TRAJECTORY_FIELDS) -> Record:
    return {name: x for name, x in arguments.items() if name in names and x is not None}


class Logger:
    """Writes a new file in `folder`, which several ranks and resumed jobs may share.

    `environment` is a built-in or entry-point name, `file.py:Class`, a class or an instance.
    `config` holds the run's settings: a dict, a dataclass, a namespace or an OmegaConf config.
    A wrong call raises `ValueError` at once and logs nothing; a failing disk never raises.
    """

    def __init__(
        self, folder: str | os.PathLike[str], environment: Any = None, config: Any = None
    ) -> None:
        by_name = environment is None or isinstance(environment, str)
        self.environment = registry.load(environment) if by_name else registry.complete(environment)
        self.folder = Path(folder).expanduser().resolve()
        self.lost = 0
        """After closing, the number of records that could not be written."""
        self._spec = registry.absolute(environment or "text") if by_name else None
        name = environment if by_name else registry.name_of(self.environment)
        first: Record = header(name, config) | {"job": secrets.token_hex(8)} | process.described()
        self._header = line(first) + clock(time.time())
        self._config: Record = first["config"] or {}
        self._closed = self._is_copy = False
        self._file: LogFile | None = None
        self._open_file()

    def __getstate__(self) -> dict[str, Any]:
        """A copy writes a file of its own. A class from `file.py` is found again by its name."""
        state = vars(self) | {"_file": None, "_is_copy": True, "lost": 0}
        return state | {"environment": None} if self._spec else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._spec:
            self.environment = registry.load(self._spec)

    def add(
        self,
        iteration: Any,
        states: Any,
        *,
        log_pf: Any = None,
        log_pb: Any = None,
        actions: Any = None,
        reward: Any = None,
        log_reward: Any = None,
        loss: Any = None,
        metrics: Mapping[str, Any] | None = None,
        features: Any = None,
        total_log_pf: Any = None,
        total_log_pb: Any = None,
        condition: Any = None,
        on_policy: Any = None,
        rollout: bool = False,
    ) -> None:
        """Log one trajectory of n + 1 states, from the source to the object.

        `log_pb` has n entries; `log_pf` and `actions` have n, or n + 1 with the stop action.
        A `rollout` was sampled backwards from a validation object, and is not a sample.

        Example:
            >>> log.add(0, ["", "A"], log_pf=[-0.7, -0.1], log_pb=[0.0], reward=2.0)
        """
        self._write([self._trajectory(_given(locals()), rollout)])

    def add_batch(
        self,
        iteration: Any,
        states: Any,
        *,
        lengths: Any = None,
        time_major: bool = False,
        stop: bool = True,
        log_pf: Any = None,
        log_pb: Any = None,
        actions: Any = None,
        reward: Any = None,
        log_reward: Any = None,
        loss: Any = None,
        metrics: Mapping[str, Any] | None = None,
        features: Any = None,
        total_log_pf: Any = None,
        total_log_pb: Any = None,
        condition: Any = None,
        on_policy: Any = None,
        rollout: bool = False,
    ) -> None:
        """Log a batch: lists of the arguments of `add`, or padded arrays with `lengths`.

        Padded arrays are (batch, time, ...), or (time, batch, ...) if `time_major`. `lengths`
        counts each trajectory's states, source and object included. With `stop`, the entry of
        `log_pf` and `actions` at the object is the stop action. `log_pb[t]` belongs to the move
        from state t to t + 1. A single reward, loss or metric stands for the whole batch.

        Example:
            >>> log.add_batch(0, [["", "A"], ["", "C"]], log_pf=[[-0.7], [-0.7]], reward=[2.0, 1.0])
        """
        fields = _given(locals())
        if lengths is None and hasattr(states, "shape") and states.shape[0]:
            raise FieldError("lengths", "is needed with an array of states, to remove its padding")
        batch = batches.split(fields, lengths, time_major, stop)
        self._write([self._trajectory(trajectory, rollout) for trajectory in batch])

    def add_validation(
        self,
        states: Any,
        reward: Any = None,
        *,
        log_reward: Any = None,
        metrics: Mapping[str, Any] | None = None,
        features: Any = None,
    ) -> None:
        """Add objects to the validation set, with one reward each or with none.

        Example:
            >>> log.add_validation(["A", "C"], reward=[2.0, 1.0])
        """
        fields = _given(locals(), records.OBJECT_FIELDS)
        objects = [{"kind": "validation", "state": text} for text in self._texts(states)]
        for record, more in zip(objects, batches.spread(fields, len(objects)), strict=True):
            record.update({name: plain(value) for name, value in more.items()})
        self._write(objects)

    def add_config(self, config: Any) -> None:
        """Add to the run's settings. One that it has already keeps its value.

        Example:
            >>> log.add_config({"seed": 1})
        """
        merged = records.settings(config) | self._config
        if len(merged) > len(self._config):
            self._write([header(None, merged)])
            self._config = merged

    def flush(self) -> None:
        """Write what is waiting now; it is otherwise written four times a second."""
        self._open_file().flush()

    def close(self) -> None:
        """Write what is waiting, and end the file. This also happens when the program exits."""
        self._close(time.time())

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _close(self, ended: float | None = None) -> None:
        """One that is left open until exit, as in a notebook, ended with its last record."""
        file, self._file, self._closed = self._file, None, True
        if file and file.pid == os.getpid():
            self.lost = file.close(ended or file.last_write)
        atexit.unregister(self._close)

    def _texts(self, states: Any) -> list[str]:
        if not isinstance(states := plain(states), list):
            raise FieldError("states", f"must be a list, not a {type(states).__name__}")
        try:
            return list(map(self.environment.to_text, states))
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            raise FieldError("states", f"could not be turned into text. {reason}") from error

    def _trajectory(self, fields: Record, rollout: bool) -> Record:
        record = {name: plain(value) for name, value in fields.items() if value is not None}
        record["states"] = self._texts(record.get("states"))
        return {"kind": "rollout", **record} if rollout else record

    def _write(self, batch: list[Record]) -> None:
        lines = [line(records.check(record)) for record in batch]
        if max(map(len, lines), default=0) > limits.RECORD_BYTES:
            raise FieldError("states", f"makes a record of over {limits.RECORD_BYTES >> 20} MB")
        file = self._open_file()
        file.write(lines)
        if self._is_copy or process.is_worker():
            file.flush()

    def _open_file(self) -> LogFile:
        if self._closed:
            raise InputError("This Logger is closed.")
        if self._file is None or self._file.pid != os.getpid():
            self._file = LogFile(self.folder, self._header)
            atexit.register(self._close)
        return self._file
