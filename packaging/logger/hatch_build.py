"""Takes the logger's files from the whole product's source."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FOLDER = "_gflowstate_logger"
PARTS = ("__init__.py", "errors.py", "adapters", "environments", "logger")


class Sources(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        included, here = build_data["force_include"], Path(self.root)
        if (here / FOLDER).is_dir():  # an unpacked source archive
            included[str(here / FOLDER)] = FOLDER
            return
        checkout = here.parents[1]
        included[str(checkout / "LICENSE")] = f"{FOLDER}/LICENSE"
        for part in PARTS:
            included[str(checkout / "gflowstate" / part)] = f"{FOLDER}/{part}"
