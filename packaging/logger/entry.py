"""Installed as `gflowstate.py`: loads the whole product if it is there, and else the logger.

The two distributions share no file, so that removing either leaves the other whole. Python prefers
a package to a module beside it, but an editable install comes later on the path.
"""

import runpy
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

ADVICE = (
    "needs the whole of GFlowState, and only gflowstate-logger is installed. In a clone of "
    "GFlowState, run `pip install .` with Python 3.11 or newer, best in an environment of its own."
)

specs = (PathFinder.find_spec("gflowstate", [folder]) for folder in sys.path)
whole = next((spec for spec in specs if spec and Path(spec.origin or "").stem == "__init__"), None)

if __name__ == "__main__":
    if not whole:
        sys.exit(f"This command {ADVICE}")
    runpy.run_module("gflowstate.__main__", run_name="__main__")
else:
    own = Path(__file__).with_name("_gflowstate_logger") / "__init__.py"
    spec = whole or spec_from_file_location("gflowstate", own)
    package = sys.modules["gflowstate"] = module_from_spec(spec)
    spec.loader.exec_module(package)
    if not whole:
        absent = set(package.__all__) - set(vars(package))

        def explain(name: str) -> None:
            if name in absent:
                raise ImportError(f"{name} {ADVICE}")
            raise AttributeError(f"module 'gflowstate' has no attribute {name!r}")

        package.__all__ = [name for name in package.__all__ if name not in absent]
        package.__getattr__ = explain
