"""Keeps a camera open, and its newest frame at hand."""

import atexit
import logging
import threading
import time
from collections.abc import Callable
from typing import Protocol

from facecue.capture import CAMERA_THREAD
from facecue.capture.errors import CaptureError
from facecue.capture.frame import Frame, Pixels
from facecue.capture.settings import CameraSettings

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 10.0
HEALTHY_FRAMES = 30  # A camera that gave this many before it failed is retried promptly again.
CLOSE_SECONDS = 1.0
WEDGED_TIMEOUTS = 6  # Opening a stream may rightly take three, and its first read one more.


class Camera(Protocol):
    """An open device. Opening and reading raise CaptureError, and have deadlines of their own."""

    def read(self) -> tuple[Pixels, float]:
        """Wait for the next exposure, and give its time on `time.monotonic`."""

    def close(self) -> None: ...


class LiveSource:
    """Reads a camera on one thread, which alone opens, closes and reopens it.

    A driver that never returns therefore costs one thread, and blocks no caller.
    """

    live = True

    def __init__(self, open_camera: Callable[[], Camera], settings: CameraSettings) -> None:
        self.dropped_frames = 0
        self._open_camera = open_camera
        self._settings = settings
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._newest: Frame | None = None
        self._lent: Frame | None = None
        self._problem: str | None = None
        self._due = time.monotonic() + WEDGED_TIMEOUTS * settings.timeout_seconds
        self._in_driver_since: float | None = None
        self._streak = 0
        self._thread = threading.Thread(target=self._run, name=CAMERA_THREAD, daemon=True)
        self._thread.start()
        atexit.register(self._finish)

    @property
    def wedged(self) -> bool:
        """Whether a call into the driver is far past its deadline, so only a restart can help."""
        since = self._in_driver_since
        limit = WEDGED_TIMEOUTS * self._settings.timeout_seconds
        return since is not None and time.monotonic() - since > limit

    def read(self, timeout: float) -> Frame | None:
        """The newest frame not yet read, or None if none came within `timeout` seconds.

        Raises CaptureError in place of None for as long as the camera is offline.
        """
        with self._changed:
            self._take_back()
            self._changed.wait_for(lambda: self._newest, timeout)
            self._lent, self._newest = self._newest, None
            if self._lent is None and time.monotonic() > self._due:
                raise CaptureError(
                    self._problem or "the camera gives no frames; check its power and connection"
                )
            return self._lent

    def close(self) -> None:
        """Stop reading. A thread that is inside the driver ends when that call returns."""
        self._closed.set()
        with self._changed:
            self._take_back()
        self._thread.join(CLOSE_SECONDS)

    def _finish(self) -> None:
        """At exit: a thread that returns from C++ into a finished interpreter aborts it."""
        self.close()
        self._thread.join(WEDGED_TIMEOUTS * self._settings.timeout_seconds)

    def _take_back(self) -> None:
        if self._lent is not None:
            lent, self._lent = self._lent, None
            lent.pixels.release()
            self._changed.notify_all()

    def _run(self) -> None:
        delay = FIRST_RETRY_SECONDS
        while not self._closed.is_set():
            self._in_driver_since, self._streak = time.monotonic(), 0
            try:
                self._stream(self._open_camera())
            except Exception as error:  # Whatever a driver throws, the cure is to reopen it.
                self._fail(error)
            self._in_driver_since = None
            if self._streak >= HEALTHY_FRAMES:
                delay = FIRST_RETRY_SECONDS
            self._closed.wait(delay)
            delay = min(2 * delay, LONGEST_RETRY_SECONDS)
        atexit.unregister(self._finish)

    def _stream(self, camera: Camera) -> None:
        try:
            while not self._closed.is_set():
                pixels, clock = camera.read()
                self._streak += 1
                now = self._in_driver_since = time.monotonic()
                frame = Frame(pixels, self._settings, clock, time.time() - (now - clock))
                with self._changed:
                    self._replace_newest(frame)
                    self._problem, self._due = None, now + self._settings.timeout_seconds
                    self._changed.notify_all()
        except Exception as error:
            self._fail(error)  # Before closing, which may hang.
        finally:
            with self._changed:
                self._replace_newest(None)
                # The reader's frame may lie in the camera's own memory.
                self._in_driver_since = None
                self._changed.wait_for(lambda: self._lent is None)
            self._in_driver_since = time.monotonic()
            camera.close()

    def _replace_newest(self, frame: Frame | None) -> None:
        stale, self._newest = self._newest, frame
        if stale is not None:
            self.dropped_frames += frame is not None
            stale.pixels.release()

    def _fail(self, error: Exception) -> None:
        log.debug("the camera failed", exc_info=error)
        problem = " ".join(str(error).split())
        if not isinstance(error, CaptureError):
            problem = f"the camera failed with {type(error).__name__}: {problem}"
        with self._changed:
            self._problem, self._due = problem, 0
