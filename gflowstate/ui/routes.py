"""What the browser fetches without a rerun: scripts, hover cards, children and news."""

import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from gflowstate.database.catalogue import list_runs
from gflowstate.database.connection import connect
from gflowstate.errors import GFlowStateError
from gflowstate.ui import cards, children, jobs
from gflowstate.ui.components import BROWSER, PREFIX, to_json
from gflowstate.ui.scene import Scene, stamp
from gflowstate.ui.view import View

BUNDLES = {
    "plotly.js": ("plotly", "package_data/plotly.min.js"),
    "vis.js": ("pyvis", "lib/vis-9.1.2/vis-network.min.js"),
}


def bundle(name: str) -> Path:
    """A script that ships inside a Python package, so that no request leaves the machine."""
    package, path = BUNDLES[name]
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent / path


def routes(base: str) -> list[BaseRoute]:
    def script(request: Request) -> Response:
        return FileResponse(
            bundle(request.url.path.rsplit("/", 1)[1]), media_type="text/javascript"
        )

    def scene(request: Request) -> Scene:
        return Scene(connect(start=False), View.of(request.query_params))

    root = f"{base}/{PREFIX}"
    return [
        *(Route(f"{root}/{name}", script) for name in BUNDLES),
        Route(
            f"{root}/card",
            _json(lambda request: cards.card(scene(request), request.query_params["item"])),
        ),
        Route(
            f"{root}/children",
            _json(lambda request: children.page(scene(request), request.query_params)),
        ),
        Route(f"{root}/news", _json(_news)),
        Mount(f"{root}/browser", StaticFiles(directory=BROWSER)),
    ]


def _news(request: Request) -> dict[str, Any]:
    view = View.of(request.query_params)
    running = [
        {
            "label": f"{job.stage or job.label} ({time.monotonic() - job.started:.0f} s)",
            "fraction": job.fraction,
        }
        for job in jobs.of(view.run)
        if not job.done.is_set()
    ]
    return {"stamp": stamp(list_runs(connect(start=False)), view), "jobs": running}


def _json(answer: Callable[[Request], Any]) -> Callable[[Request], Response]:
    def endpoint(request: Request) -> Response:
        try:
            body, status = answer(request), 200
        except GFlowStateError as error:
            body, status = {"error": str(error)}, 503
        except (LookupError, TypeError, ValueError):
            body, status = {"error": "There is no such item in this range."}, 404
        return Response(to_json(body), status, {"cache-control": "no-store"}, "application/json")

    return endpoint
