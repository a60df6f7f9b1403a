"""What the preview answers at each address."""

import mimetypes
from dataclasses import asdict
from importlib.resources import files

from aiohttp import web

from facecue.capture.jpeg import jpeg
from facecue.outputs.base import Link
from facecue.outputs.preview.access import guard
from facecue.outputs.preview.live import LivePicture
from facecue.outputs.preview.recent import RecentVisits
from facecue.outputs.settings import PreviewSettings

MAX_BODY_BYTES = 16_384
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; form-action 'self'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def application(
    settings: PreviewSettings, camera: str, link: Link, visits: RecentVisits
) -> web.Application:
    live = LivePicture(link.latest_frame)

    async def page(request: web.Request) -> web.Response:
        return _file(request.match_info.get("name", "index.html"))

    async def health(_: web.Request) -> web.Response:
        status = link.status()
        return web.json_response(asdict(status), status=200 if status.online else 503)

    async def state(_: web.Request) -> web.Response:
        extra = {"name": camera, "zones": link.zones, "visits": visits.as_list()}
        return web.json_response(asdict(link.status()) | extra)

    async def frame(_: web.Request) -> web.Response:
        if (picture := await live.next()) is None:
            raise web.HTTPServiceUnavailable(text="The camera is offline or paused.\n")
        headers = {"X-Faces": picture.faces}
        return web.Response(body=picture.jpeg, content_type="image/jpeg", headers=headers)

    async def thumbnail(request: web.Request) -> web.Response:
        if (image := visits.thumbnail(request.match_info["id"])) is None:
            raise web.HTTPNotFound
        return web.Response(body=jpeg(image), content_type="image/jpeg")

    async def set_paused(request: web.Request) -> web.Response:
        body = (await request.read()).strip()
        if body not in (b"true", b"false"):
            raise web.HTTPBadRequest(text="Send true or false.\n")
        link.set_paused(body == b"true")
        return web.Response(status=204)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    app = web.Application(
        middlewares=[guard(settings, lambda: _file("sign-in.html"))], client_max_size=MAX_BODY_BYTES
    )
    app.on_response_prepare.append(add_headers)
    app.add_routes(
        [
            web.get("/", page),
            web.get(r"/{name:app\.js|style\.css|icon\.svg}", page),
            web.get("/health", health),
            web.get("/state", state),
            web.get("/frame.jpg", frame),
            web.get("/visits/{id}.jpg", thumbnail),
            # PUT, because a browser lets other sites send a POST but not this.
            web.put("/paused", set_paused),
        ]
    )
    return app


def _file(name: str) -> web.Response:
    body = files(__package__).joinpath("page", name).read_bytes()
    return web.Response(body=body, content_type=mimetypes.guess_type(name)[0], charset="utf-8")
