"""What the browser fetches without a rerun: scripts, hover cards, children and news."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from gflowstate.database.catalogue import list_runs
from gflowstate.database.connection import connect
from gflowstate.errors import GFlowStateError
from gflowstate.ui import jobs
from gflowstate.ui.components import BROWSER, BUNDLES, PREFIX, bundle, to_json
from gflowstate.ui.scene import Scene, stamp
from gflowstate.ui.server import cards, children
from gflowstate.ui.settings import Settings

Query = Mapping[str, str]
Endpoint = Callable[[Request], Response]


def routes(base: str) -> list[BaseRoute]:
    def script(request: Request) -> Response:
        name = request.url.path.rsplit("/", 1)[1]
        return FileResponse(bundle(name), media_type="text/javascript")

    def of_scene(answer: Callable[[Scene, Query], Any]) -> Endpoint:
        return _json(lambda query: answer(Scene(connect(start=False), Settings.of(query)), query))

    root = f"{base}/{PREFIX}"
    return [
        *(Route(f"{root}/{name}", script) for name in BUNDLES),
        Route(f"{root}/card", of_scene(cards.card)),
        Route(f"{root}/children", of_scene(children.table)),
        Route(f"{root}/news", _json(_news)),
        Mount(f"{root}/browser", StaticFiles(directory=BROWSER)),
    ]


def _news(query: Query) -> dict[str, Any]:
    settings, now = Settings.of(query), time.monotonic()
    running = [
        {"label": f"{job.stage or job.label} ({now - job.started:.0f} s)", "fraction": job.fraction}
        for job in jobs.of(settings.run)
        if not (job.done.is_set() or job.quiet)
    ]
    return {"stamp": stamp(list_runs(connect(start=False)), settings), "jobs": running}


def _json(answer: Callable[[Query], Any]) -> Endpoint:
    def endpoint(request: Request) -> Response:
        try:
            body, status = answer(request.query_params), 200
        except GFlowStateError as error:
            body, status = {"error": str(error)}, 503
        except (LookupError, ValueError):
            body, status = {"error": "There is no such item in this range."}, 404
        return Response(to_json(body), status, {"cache-control": "no-store"}, "application/json")

    return endpoint
