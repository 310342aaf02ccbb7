"""Where data and downloads are kept."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    chosen = os.environ.get("GFLOWSTATE_HOME") or platformdirs.user_data_dir("gflowstate")
    return Path(chosen).expanduser().resolve()


def cache() -> Path:
    chosen = os.environ.get("GFLOWSTATE_CACHE") or platformdirs.user_cache_dir("gflowstate")
    return Path(chosen).expanduser().resolve()
