"""Joins the parts: source -> gate -> detector -> tracker -> events -> outputs."""

import logging
import os
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from facecue.capture.errors import CaptureError
from facecue.capture.frame import Frame
from facecue.capture.source import Source, open_source
from facecue.outputs.base import LatestFrame, Link, Status
from facecue.service.notify import Notifier
from facecue.service.settings import DetectorSettings, Settings, load_settings
from facecue.visits.events import Event
from facecue.visits.gate import Gate
from facecue.visits.tracker import Tracker

if TYPE_CHECKING:
    from facecue.detect.detector import Detector

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2  # With no frames, a stop or a pause is still noticed this soon.
WEAK_SHARE = 0.4  # A face keeps its visit open with this share of the score that starts one.
RATE_FRAMES = 30
TOO_DARK = "too dark"


def watch(
    source: str | int | os.PathLike[str] | None = None,
    *,
    config: str | os.PathLike[str] | None = None,
    camera: Mapping[str, Any] | None = None,
    detector: Mapping[str, Any] | None = None,
    visits: Mapping[str, Any] | None = None,
) -> "Watcher":
    """Watch a camera or a video file. Iterate over the result to get its events.

    Args:
        source: "picamera", a device, a stream's address or a video file. By default the
            settings file's, or else "picamera".
        config: A settings file. Its outputs are not opened: the events are yours.
        camera, detector, visits: Keys of the tables of those names, which override the file's,
            as in `visits={"hold_seconds": 10}`.

    Raises:
        SettingsError, ModelError: Both are ValueErrors that name the fault.
        CaptureError: The source is a file that cannot be read. A missing camera is retried.
    """
    camera = dict(camera or {})
    if source is not None:
        camera["source"] = os.fspath(source) if isinstance(source, os.PathLike) else source
    settings = load_settings(
        Path(config) if config else None,
        camera=camera,
        detector=detector or {},
        visits=visits or {},
    )
    return Watcher(settings, warm_detector(settings.detector), open_source(settings.camera))


def warm_detector(settings: DetectorSettings) -> "Detector":
    """Load the model and compile the kernels, so that the first frame does not wait."""
    from facecue.detect.detector import Detector

    detector = Detector(
        model=settings.model,
        min_size=settings.min_size,
        max_size=settings.max_size,
        threshold=WEAK_SHARE * settings.threshold,
        threads=settings.threads,
    )
    detector.warm_up()
    return detector


class Watcher:
    """An iterator of events. `pause`, `resume`, `stop` and `status` suit any thread or signal."""

    def __init__(
        self,
        settings: Settings,
        detector: "Detector",
        source: Source,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._clock = clock
        self.source = source
        self.latest_frame: LatestFrame | None = None
        self._settings = settings
        self._detector = detector
        self._gate = self._new_gate()
        self._tracker = Tracker(settings.visits, settings.detector.threshold)
        self._waiting: deque[Event] = deque()
        self._paused = self._was_paused = self.stopping = self._online = self.finished = False
        self._problem: str | None = None
        self._logged: set[str] = set()
        self._frames = 0
        self._latency = 0.0
        self._captures: deque[float] = deque(maxlen=RATE_FRAMES)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        """Wait for the next event. They end with a video file, or after `stop`."""
        while not self._waiting:
            if self.finished:
                raise StopIteration
            self._waiting += self.step()
        return self._waiting.popleft()

    def __del__(self) -> None:
        """Free the camera when a `for event in watch(...)` loop is left."""
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def set_paused(self, paused: bool) -> None:
        self._paused = paused

    def pause(self) -> None:
        """End the open visits, and look at no frame until `resume`."""
        self.set_paused(True)

    def resume(self) -> None:
        self.set_paused(False)

    def stop(self) -> None:
        """End the open visits, and then the iteration."""
        self.stopping = True

    def close(self) -> list[Event]:
        """Release the source, and return the `end` of each visit that was still open."""
        if not self.finished:
            self.finished = True
            self.source.close()
        return self._tracker.end_all("stopped")

    def status(self) -> Status:
        status = self.last_status()
        return replace(status, online=False, fps=0.0) if self.finished else status

    def last_status(self) -> Status:
        """Like `status`, but closing does not change it."""
        captures = self._captures.copy()
        span = captures[-1] - captures[0] if self._online and captures else 0
        return Status(
            online=self._online,
            paused=self._paused,
            problem=self._problem,
            fps=(len(captures) - 1) / span if span else 0.0,
            latency_ms=1000 * self._latency,
            frames=self._frames,
            dropped_frames=self.source.dropped_frames,
        )

    def step(self) -> list[Event]:
        """Wait a moment for one frame, and return what it brought."""
        if self.stopping:
            return self.close()
        events = []
        if (paused := self._paused) != self._was_paused:
            log.info("paused" if paused else "resumed")
            self._was_paused = paused
            events = self._tracker.end_all("paused")
            self._gate = self._new_gate()
        try:
            frame = self.source.read(POLL_SECONDS)
        except EOFError:
            return events + self.close()
        except CaptureError as error:
            if not self.source.live:
                raise
            self._report(str(error), online=False)
            # A camera that is back at once should not ring the doorbell a second time.
            hold_seconds = self._settings.visits.hold_seconds
            if self._captures and self._clock() - self._captures[-1] >= hold_seconds:
                events += self._tracker.end_all("offline")
            return events
        if frame is not None:
            if not self._online:
                self._gate = self._new_gate()
                self._captures.clear()
            self._frames += 1
            self._captures.append(frame.clock)
            if not paused:
                events += self._search(frame)
            self._report(TOO_DARK if self._gate.too_dark else None, online=True)
        return events

    def _new_gate(self) -> Gate:
        """A gate that knows nothing, and so searches all of its first frame."""
        return Gate(self._settings.visits, self._settings.detector.min_size)

    def _search(self, frame: Frame) -> list[Event]:
        events = []
        began = frame.clock if self.source.live else self._clock()
        if search := self._gate.plan(frame, self._tracker.tracks):
            regions = search.regions
            faces = self._detector.detect(frame.grey, regions=regions) if regions else []
            events = self._tracker.update(frame, faces + search.unchanged)
            self._latency += (self._clock() - began - self._latency) / 4
        if self.latest_frame is not None:
            self.latest_frame.offer(frame.grey, self._tracker.faces)
        return events

    def _report(self, problem: str | None, online: bool) -> None:
        """Log a change of state. Each cause is logged once an outage, however often it recurs."""
        if (problem, online) == (self._problem, self._online):
            return
        if online:
            self._logged.clear()
            if self.source.live and not self._online:
                log.info("the camera is online")
            if problem:
                log.warning("the picture is %s to find a face in; it needs light", problem)
            elif self._problem == TOO_DARK:
                log.info("the picture is bright enough again")
        elif problem and problem not in self._logged and len(self._logged) < 10:
            self._logged.add(problem)
            log.error("offline, and retrying: %s", problem)
        self._problem, self._online = problem, online


def serve(watcher: Watcher, settings: Settings) -> bool:
    """Feed the configured outputs and systemd's watchdog until the watcher finishes.

    Returns:
        Whether every output took every event.
    """
    from facecue.outputs.group import Outputs

    notifier = Notifier()
    # Each output goes offline as it closes, and so only after it has sent the last `end`.
    link = Link(watcher.last_status, watcher.set_paused, zones=settings.visits.ignore_zones)
    if settings.preview:
        watcher.latest_frame = link.latest_frame
    with watcher:
        outputs = Outputs(settings, link, live=watcher.source.live)

        def deliver(events: list[Event]) -> None:
            for event in events:
                outputs.send(event)
                if event.type == "start":
                    log.info("visit %s started", event.id)
                elif event.type == "end":
                    log.info("visit %s ended (%s)", event.id, event.reason)

        notifier.send("READY=1")
        try:
            while not (watcher.finished or outputs.reader_gone):
                deliver(watcher.step())
                # Only the loop's own progress feeds the watchdog, and a wedged driver starves it.
                if notifier.ping_is_due() and not watcher.source.wedged:
                    notifier.send(f"WATCHDOG=1\nSTATUS={_summary(watcher.status())}")
        finally:
            notifier.send("STOPPING=1")
            deliver(watcher.close())
            outputs.close(hurry=watcher.stopping)
    return not outputs.failed


def _summary(status: Status) -> str:
    if not status.online:
        return f"Offline: {status.problem}" if status.problem else "Opening the camera"
    if status.paused:
        return "Paused"
    return f"Watching at {status.fps:.0f} fps" + (f", {status.problem}" if status.problem else "")
