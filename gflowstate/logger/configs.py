"""Reads the objects in which training scripts keep their settings."""

import dataclasses
import re
import sys
from argparse import Namespace
from enum import Enum
from types import SimpleNamespace
from typing import Any

ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def plain(value: Any) -> Any:
    """A group of settings as a dict, and an array as a list. What they hold is left as it is."""
    omegaconf = sys.modules.get("omegaconf")
    if omegaconf and isinstance(value, omegaconf.DictConfig):
        return {key: _resolved(value, key) for key in value}
    if omegaconf and isinstance(value, omegaconf.ListConfig):
        return [_resolved(value, index) for index in range(len(value))]
    if isinstance(value, type):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if isinstance(value, Namespace | SimpleNamespace):
        return vars(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    return value.tolist() if hasattr(value, "tolist") else value


def for_json(value: Any) -> Any:
    """The same in every process, so that runs with equal settings fall into one group."""
    if (opened := plain(value)) is not value:
        return opened
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.name if isinstance(value, Enum) else ADDRESS.sub("", str(value))


def _resolved(config: Any, key: Any) -> Any:
    """A value that is missing, or refers to one that is, stays as written: `???`, `${a.b}`."""
    omegaconf = sys.modules["omegaconf"]
    written = omegaconf.OmegaConf.to_container(config)[key]
    # The environment holds tokens and passwords, and logs get shared.
    if isinstance(written, str) and "env:" in written:
        return written
    try:
        return config[key]
    except omegaconf.errors.OmegaConfBaseException:
        return written
