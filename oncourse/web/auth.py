"""Authenticates requests: each needs a loopback host, the page's own origin, and the token."""

import hmac
import re
import secrets
from contextlib import suppress
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oncourse.ledger.database import storing
from oncourse.system.files import atomic_write

# Any port, since an SSH tunnel may give it another.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?", re.IGNORECASE)
_TOKEN = re.compile(rb"[\w-]{43}")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}
_YEAR = 365 * 86_400
_NEEDS_TOKEN = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>oncourse</title>
<main>
<h1>This address has no token, or an old one</h1>
<p>Open the address that <code>oncourse serve</code> printed when it last started.
<p>Or end this one with <code>/?token=</code> and the text of <code>serve.token</code> in the home.
</main>
"""


def token_of(home: Path) -> str:
    """The home's token. It is stored, so that an open page survives a restart of the server."""
    path = home / "serve.token"
    with storing(path):
        with suppress(FileNotFoundError):
            kept = path.read_bytes().strip()
            # One that others could read is no secret any more.
            if _TOKEN.fullmatch(kept) and not path.stat().st_mode & 0o077:
                return kept.decode()
        with atomic_write(path, mode=0o600) as partial:
            partial.write_text(token := secrets.token_urlsafe(32))
        return token


class AuthMiddleware:
    """Checks every request, and adds security headers to every response."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token
        # A browser sends a cookie to every port of a host. So this one, which lets the page be
        # reloaded, is not the token, and opens only the page's own files.
        stamp = hmac.new(token.encode(), b"page", "sha256").hexdigest()
        self._cookie, self._pass = f"oncourse-{stamp[:8]}", stamp[8:]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        refusal = self._refusal(request)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                (headers := MutableHeaders(scope=message)).update(_HEADERS)
                if not refusal and scope["path"] == "/":
                    headers["set-cookie"] = (
                        f"{self._cookie}={self._pass}; Max-Age={_YEAR}; HttpOnly; SameSite=Lax"
                    )
            await send(message)

        await (refusal or self._app)(scope, receive, send_guarded)

    def _refusal(self, request: Request) -> Response | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not _LOOPBACK.fullmatch(host):
            return JSONResponse({"error": "This server answers only at 127.0.0.1."}, 400)
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return JSONResponse({"error": "This server answers only its own page."}, 403)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = bearer if scheme.lower() == "bearer" else request.query_params.get("token", "")
        own_file = path == "/" or path.startswith("/page/")
        has_cookie = _same(request.cookies.get(self._cookie, ""), self._pass)
        # The cookie does not excuse a wrong token, which the page would store over the right one.
        if _same(given, self._token) or (own_file and has_cookie and not given):
            return None
        challenge = {"www-authenticate": "Bearer"}
        if "text/html" in request.headers.get("accept", ""):
            return HTMLResponse(_NEEDS_TOKEN, 401, challenge)
        said = "This needs the token. Open the address that `oncourse serve` printed."
        return JSONResponse({"error": said}, 401, challenge)


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
