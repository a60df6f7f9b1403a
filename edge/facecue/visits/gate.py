"""Decides which frames to search, and where: around tracks, in changes, and now and then all."""

import math
from collections.abc import Sequence

from facecue.capture.frame import Frame
from facecue.detect.face import Region
from facecue.visits.motion import Motion
from facecue.visits.settings import VisitSettings
from facecue.visits.track import Track

MOTION_REFRESHES = 2  # Changes are looked for once in this many refresh periods.
RECENT_SECONDS = 0.5  # A face that has been hidden for longer is looked for only that often too.
JITTER = 0.25  # Of a frame period: how far timestamps may stray from an even beat.


class Gate:
    """Plans each frame's search. A frame that it passes over is never even converted to grey."""

    def __init__(self, settings: VisitSettings) -> None:
        self._settings = settings
        self._motion = Motion()
        self._clock = self._looked = self._compared = self._swept = -math.inf
        self._period = 0.0

    @property
    def too_dark(self) -> bool:
        return self._motion.too_dark

    def plan(self, frame: Frame, tracks: Sequence[Track]) -> list[Region] | None:
        """The regions to search, which cover every track; None to pass this frame over."""
        settings = self._settings
        self._period, self._clock = min(frame.clock - self._clock, 1), frame.clock
        if settings.max_fps and not self._has_passed(1 / settings.max_fps, self._looked):
            return None
        motion_seconds = MOTION_REFRESHES * settings.refresh_seconds
        recent = [track for track in tracks if frame.clock - track.last_seen < RECENT_SECONDS]
        if not settings.motion_gate or any(not track.confirmed for track in tracks):
            patience = 0.0
        else:
            patience = settings.refresh_seconds if recent else motion_seconds
        if not self._is_last_chance(patience, self._looked):
            return None
        self._looked = frame.clock

        # A face that has slipped from its track is most likely where the picture changed.
        lost = any(track.missed and track.confirmed for track in recent)
        changes = []
        if lost or not recent or self._has_passed(motion_seconds, self._compared):
            self._compared = frame.clock
            changes = self._motion.regions(frame.grey)
        if not settings.motion_gate or self._has_passed(settings.sweep_seconds, self._swept):
            self._swept = frame.clock
            height, width = frame.grey.shape
            return [Region(0, 0, width, height)]
        around = (track.region(frame.clock) for track in tracks)
        return changes + [a for a in around if not any(_holds(c, a) for c in changes)]

    def _has_passed(self, seconds: float, since: float) -> bool:
        return self._clock - since >= seconds - JITTER * min(self._period, seconds)

    def _is_last_chance(self, seconds: float, since: float) -> bool:
        """Whether the next frame will come too late."""
        return self._clock + (1 - JITTER) * self._period - since > seconds


def _holds(outer: Region, inner: Region) -> bool:
    return (
        outer.x <= inner.x <= outer.x + outer.width - inner.width
        and outer.y <= inner.y <= outer.y + outer.height - inner.height
        and (outer.max_size or math.inf) >= (inner.max_size or math.inf)
    )
