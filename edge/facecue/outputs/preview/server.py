"""Runs the preview's web server on a thread of its own."""

import asyncio
import logging
import os
import socket
import threading

from aiohttp import web
from aiohttp.http import HttpProcessingError

from facecue.outputs.base import Link, Output, OutputError
from facecue.outputs.preview.recent import RecentVisits
from facecue.outputs.preview.routes import application
from facecue.outputs.settings import PreviewSettings
from facecue.visits.events import Event

log = logging.getLogger(__name__)
# aiohttp would log a malformed request with a traceback that quotes it, token and all.
log.addFilter(
    lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
)

CLOSE_SECONDS = 2.0


class Preview(Output):
    name = "preview"

    def __init__(self, settings: PreviewSettings, camera: str, link: Link) -> None:
        self._visits = RecentVisits()
        app = application(settings, camera, link, self._visits)
        listener = _listen(settings)
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(
            target=self._run, args=(app, listener), name="preview-server", daemon=True
        )
        self._thread.start()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        log.info("preview: http://%s:%d/", host, settings.port)

    def handle(self, event: Event) -> None:
        self._visits.add(event)

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join(CLOSE_SECONDS)

    def _run(self, app: web.Application, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(app, listener))

    async def _serve(self, app: web.Application, listener: socket.socket) -> None:
        runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await self._closing.wait()
        await runner.cleanup()


def _listen(settings: PreviewSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server(
            (settings.host, settings.port), family=family, dualstack_ipv6=settings.host == "::"
        )
    except (OSError, TypeError, ValueError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "no such address"
        raise OutputError(
            f"the preview cannot listen on {settings.host} port {settings.port}: {cause}; "
            "in [preview], choose a free `port` above 1023 and a `host` of this machine"
        ) from error
