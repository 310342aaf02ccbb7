"""Lets in only the holder of the printed URL: other people share a login node's loopback."""

import hashlib
import secrets
from collections.abc import Collection
from urllib.parse import urlencode, urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = ("localhost", "127.0.0.1", "::1")
# Even if a page named another host, the browser would not ask it.
POLICY = (
    b"default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'; "
    b"form-action 'self'"
)


class Guard:
    def __init__(self, app: ASGIApp, token: str, base: str, hosts: Collection[str]) -> None:
        self._app, self._token, self._base = app, token, base
        self._hosts = {*LOOPBACK, *(host.lower() for host in hosts)}
        # Cookies ignore ports, so each app needs its own name.
        self._cookie = f"gflowstate-{hashlib.sha256(token.encode()).hexdigest()[:8]}"
        self.launch_token: str | None = secrets.token_urlsafe(24)
        """Works once. It is given to the browser's command line, which other users can read."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = [(b"content-security-policy", POLICY), (b"referrer-policy", b"same-origin")]
                message["headers"] = [*message.get("headers", ()), *added]
            await send(message)

        answer = None if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope))
        if answer is None:
            await self._app(scope, receive, send_guarded)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await answer(scope, receive, send)

    def _answer(self, request: HTTPConnection) -> Response | None:
        """A response in place of the app's, unless the request may pass."""
        if not self._is_own(request.headers.get("host", ""), request.headers.get("origin")):
            return PlainTextResponse("Foreign Host or Origin. See --allow-host.", 403)
        path = request.scope["path"]
        if path == f"{self._base}/_stcore/health":
            return None
        offered = request.query_params.get("token", "")
        if _same(offered, self.launch_token):
            self.launch_token, offered = None, self._token
        if _same(offered, self._token):
            if path.rstrip("/") != self._base:
                return None
            rest = [item for item in request.query_params.multi_items() if item[0] != "token"]
            response = RedirectResponse(f"{self._base}/?{urlencode(rest)}".removesuffix("?"))
            response.set_cookie(
                self._cookie, self._token, path=self._base or "/", httponly=True, samesite="lax"
            )
            return response
        if _same(request.cookies.get(self._cookie, ""), self._token):
            return None
        return PlainTextResponse("Open the URL that `gflowstate ui` printed, with its token.", 403)

    def _is_own(self, host: str, origin: str | None) -> bool:
        try:
            name, source = urlsplit(f"//{host}").hostname, urlsplit(origin or f"//{host}")
        except ValueError:
            return False
        # Another port of this machine is another site. A proxy that rewrites Host has to be named.
        by_proxy = source.hostname in self._hosts.difference(LOOPBACK) and name in LOOPBACK
        return name in self._hosts and (source.netloc.lower() == host.lower() or by_proxy)


def _same(offered: str, secret: str | None) -> bool:
    return secret is not None and secrets.compare_digest(offered.encode(), secret.encode())
