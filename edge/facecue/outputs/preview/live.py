"""The live picture. Viewers ask for each frame, so none is copied or encoded while nobody looks."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass

from facecue.capture.jpeg import jpeg
from facecue.outputs.base import LatestFrame, View

MAX_FPS = 10
QUALITY = 75
WAIT_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Picture:
    """A JPEG, and its faces as JSON: left, top, width, height and score, each from 0 to 1."""

    jpeg: bytes
    faces: str


class LivePicture:
    def __init__(self, latest_frame: LatestFrame) -> None:
        self._latest_frame = latest_frame
        self._next: asyncio.Task[Picture | None] | None = None
        self._not_before = 0.0

    async def next(self) -> Picture | None:
        """The next frame, or None if none comes. All who are waiting share one encoding."""
        if self._next is None or self._next.done():
            self._next = asyncio.create_task(self._fetch())
        return await asyncio.shield(self._next)

    async def _fetch(self) -> Picture | None:
        loop = asyncio.get_running_loop()
        await asyncio.sleep(max(0, self._not_before - loop.time()))
        self._not_before = loop.time() + 1 / MAX_FPS
        views: asyncio.Queue[View] = asyncio.Queue()

        def receive(view: View) -> None:
            with suppress(RuntimeError):  # The server closed just now.
                loop.call_soon_threadsafe(views.put_nowait, view)

        self._latest_frame.request(receive)
        try:
            return _encode(await asyncio.wait_for(views.get(), WAIT_SECONDS))
        except TimeoutError:
            return None
        finally:
            self._latest_frame.request(None)


def _encode(view: View) -> Picture:
    height, width = view.image.shape[:2]
    faces = [
        (face.x / width, face.y / height, face.width / width, face.height / height, face.score)
        for face in view.faces
    ]
    rounded = [[round(float(value), 3) for value in face] for face in faces]
    return Picture(jpeg(view.image, QUALITY), json.dumps(rounded))
