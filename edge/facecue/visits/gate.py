"""Decides which frames to search, and where: around tracks, in changes, and now and then all."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from facecue.capture.frame import Frame
from facecue.detect.face import Face, Region
from facecue.visits.motion import Motion
from facecue.visits.settings import VisitSettings
from facecue.visits.track import Track

# Changes are looked for once in so many refresh periods. With the time that it takes to confirm
# a face, both start a visit within half a second.
EMPTY_REFRESHES = 2
OCCUPIED_REFRESHES = 3
RECENT_SECONDS = 0.5  # A face that has been hidden for longer is looked for only that often too.
JITTER = 0.25  # Of a frame period: how far timestamps may stray from an even beat.


class Search(NamedTuple):
    """Where to search, and the known faces that look as they did and need no search."""

    regions: list[Region]
    unchanged: list[Face]


class Gate:
    """Plans each frame's search. A frame that it passes over is never even converted to grey."""

    def __init__(self, settings: VisitSettings, min_size: float) -> None:
        self._settings = settings
        self._motion = Motion(min_size)
        self._clock = self._looked = self._compared = self._swept = -math.inf
        self._period = 0.0

    @property
    def too_dark(self) -> bool:
        return self._motion.too_dark

    def plan(self, frame: Frame, tracks: Sequence[Track]) -> Search | None:
        """A search that accounts for every track; None to pass this frame over."""
        settings, clock = self._settings, frame.clock
        self._period, self._clock = min(clock - self._clock, 1), clock
        recent = [track for track in tracks if clock - track.last_seen < RECENT_SECONDS]
        if not self._is_due(recent):
            return None
        self._looked, grey = clock, frame.grey

        if not settings.motion_gate or self._has_passed(settings.sweep_seconds, self._swept):
            self._swept = self._compared = clock
            self._motion.reset(grey)
            return Search([Region(0, 0, grey.shape[1], grey.shape[0])], [])

        search = Search([], [])
        for track in tracks:
            if track.confirmed and not track.missed and track.likeness.holds(grey):
                search.unchanged.append(track.likeness.face)
            else:
                search.regions.append(track.region(clock))
        # A face that has just slipped from its track is most likely where the picture changed.
        slipped = any(t.missed and t.confirmed and t.last_seen >= self._compared for t in recent)
        occupied_seconds = OCCUPIED_REFRESHES * settings.refresh_seconds
        if slipped or not recent or self._has_passed(occupied_seconds, self._compared):
            self._compared = clock
            search.regions.extend(self._motion.regions(grey))
        return search

    def _is_due(self, recent: list[Track]) -> bool:
        settings = self._settings
        if settings.max_fps and not self._has_passed(1 / settings.max_fps, self._looked):
            return False
        if not settings.motion_gate:
            return True
        for track in recent:
            if not track.confirmed and self._has_passed(settings.confirm_seconds / 2, self._looked):
                return True
        # Otherwise look only if the next frame would come too late.
        wait = self._clock + (1 - JITTER) * self._period - self._looked
        return wait > settings.refresh_seconds * (1 if recent else EMPTY_REFRESHES)

    def _has_passed(self, seconds: float, since: float) -> bool:
        return self._clock - since >= seconds - JITTER * min(self._period, seconds)
