"""Serves the Streamlit app with its routes, behind the token."""

import ctypes
import os
import platform
import re
import secrets
import socket
import sys
import threading
import webbrowser
from urllib.parse import urlencode

import streamlit as st
import uvicorn
from streamlit.web import bootstrap

from gflowstate.database.server.local import listen
from gflowstate.errors import InputError
from gflowstate.ui import app
from gflowstate.ui.server import routes
from gflowstate.ui.server.guard import Guard

DEFAULT_PORT = 8501
M_ARENA_MAX = -8


def serve(
    host: str, port: int | None, base_path: str, hosts: list[str], run: str | None, browser: bool
) -> None:
    base = f"/{base_path.strip('/')}".rstrip("/")
    if not re.fullmatch(r"(/[\w.@~-]+)*", base):
        raise InputError("--base-path takes a path such as /user/me/gflowstate.")
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)  # or each thread keeps the memory that it freed
    listener = _listen(host, port)
    port = listener.getsockname()[1]
    bootstrap.load_config_options(
        {
            "browser.gatherUsageStats": False,
            "client.showErrorLinks": False,
            "client.toolbarMode": "viewer",
            "global.developmentMode": False,
            # A fast rerun abandons the run before it, along with any click that it carried.
            "runner.fastReruns": False,
            "runner.postScriptGC": False,
            "server.baseUrlPath": base.strip("/"),
            # The guard checks origins. Streamlit's own check would ask a web service for our address.
            "server.enableCORS": False,
            "server.enableXsrfProtection": False,
            "server.fileWatcherType": "none",
            "server.headless": True,
            "server.port": port,
            "theme.baseFontSize": 14,
            "theme.dark.primaryColor": "#3d9fdf",
            "theme.light.primaryColor": "#1f7fbf",
        }
    )
    token = os.environ.get("GFLOWSTATE_TOKEN") or secrets.token_urlsafe(24)
    guard = Guard(st.App(app.main, routes=routes.routes(base)), token, base, [host, *hosts])

    def url(secret: str | None) -> str:
        name = "127.0.0.1" if host == "0.0.0.0" else host
        query = urlencode({"token": secret} | ({"run": run} if run else {}))
        return f"http://{name}:{port}{base}/?{query}"

    print(f"Open {url(token)}", flush=True)
    if browser and _has_display():
        once = url(guard.launch_token)
        threading.Thread(target=webbrowser.open, args=[once], daemon=True).start()
    config = uvicorn.Config(
        guard,
        log_level="warning",
        access_log=False,
        timeout_graceful_shutdown=2,
        h11_max_incomplete_event_size=2**20,
    )
    uvicorn.Server(config).run([listener])


def _listen(host: str, port: int | None) -> socket.socket:
    if port is None:
        return listen(host, DEFAULT_PORT)
    try:
        return socket.create_server((host, port))
    except OSError as error:
        problem = f"Port {port} cannot be used ({os.strerror(error.errno or 0)})"
        raise InputError(f"{problem}. Choose another, or leave out --port.") from None


def _has_display() -> bool:
    """Over SSH, `webbrowser` would start a text browser in this terminal."""
    names = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform != "linux" or any(map(os.environ.get, names))
