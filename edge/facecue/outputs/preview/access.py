"""Who may see the preview: this machine alone, or whoever has the token."""

import hashlib
import hmac
import re
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from facecue.outputs.settings import PreviewSettings, is_loopback

COOKIE_SECONDS = 365 * 86400
PUBLIC_PATHS = ("/style.css", "/icon.svg")  # The sign-in page needs them.


def guard(settings: PreviewSettings, sign_in_page: Callable[[], web.Response]) -> Middleware:
    if settings.token is None:
        return _local_only
    expected = _digest(settings.token)
    cookie = f"facecue-{settings.port}"  # Browsers share cookies between a host's ports.

    def is_token(text: str) -> bool:
        return hmac.compare_digest(_digest(text), expected)

    @web.middleware
    async def token_only(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path == "/" and request.method == "POST":
            offered = str((await request.post()).get("token", ""))
        else:
            bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
            offered = request.query.get("token", bearer)
        if is_token(offered):
            if request.path != "/":
                return await handler(request)
            # Trade the token for a cookie, which keeps it out of the address bar.
            response = web.Response(status=303, headers={"Location": "."})
            response.set_cookie(
                cookie, expected, max_age=COOKIE_SECONDS, httponly=True, samesite="Lax"
            )
            return response
        signed_in = hmac.compare_digest(_digest(request.cookies.get(cookie, "")), _digest(expected))
        if request.method != "POST" and (signed_in or request.path in PUBLIC_PATHS):
            return await handler(request)
        refusal = sign_in_page() if request.path == "/" else web.Response(text="Token needed.\n")
        refusal.set_status(401)
        refusal.headers["WWW-Authenticate"] = "Bearer"
        return refusal

    return token_only


@web.middleware
async def _local_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    # A web site can point its own name at 127.0.0.1, and so have a local browser read the camera.
    if not is_loopback(re.sub(r":\d+$", "", request.host).strip("[]").lower()):
        raise web.HTTPForbidden(text="Open this page as localhost, or set `token` in [preview].\n")
    return await handler(request)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
