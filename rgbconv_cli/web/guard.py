"""Only the page of this run may talk to the server."""

import re
import secrets
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port is allowed, because a tunnel may change it.
_OWN_HOST = r"(127\.0\.0\.1|localhost)(:\d+)?"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # The address holds the token.
    "Cache-Control": "no-store",
}


class Guard:
    """Refuses each request that comes from another site, or whose path lacks the token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app = app
        self.token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope)
        app = PlainTextResponse(refusal, HTTPStatus.FORBIDDEN) if refusal else self.app
        await app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> str:
        """Say why a request is refused. The text is empty if it is allowed."""
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not re.fullmatch(_OWN_HOST, host):
            return "This server answers only as 127.0.0.1."
        if headers.get("origin") not in (None, f"http://{host}"):
            return "This server answers only its own page."
        token = scope["path"].removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(token.encode(errors="replace"), self.token.encode()):
            return "Open the address that rgbconv view printed."
        return ""
