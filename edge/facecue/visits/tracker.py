"""Turns detections into visits: confirm before starting, hold through gaps, end once."""

import math
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count

from facecue.capture.frame import Frame
from facecue.detect.face import Face
from facecue.visits.events import EndReason, Event, EventType, Shot
from facecue.visits.pose import is_facing, turn
from facecue.visits.settings import VisitSettings
from facecue.visits.shots import better_shot
from facecue.visits.track import Place, Track

UNCONFIRMED_HOLD_SECONDS = 0.35
WEAK_HOLD_SECONDS = 30  # Weak detections alone keep a visit open for this long.
PRINT_THRESHOLD = 0.99  # On someone's chest, anything less sure is taken for a printed shirt.
SHOT_SECONDS = 1.0  # Better pictures are published no more often than this.
RERATE_SECONDS = 0.5  # A face that has not moved may still have come into focus.
SLACK_SECONDS = 1e-6


@dataclass(slots=True, eq=False)
class _Visit:
    """A track and what has been said of it. It has no id until it is confirmed."""

    track: Track
    last_strong: float = -math.inf
    strong_seconds: float = 0
    id: str | None = None
    facing: bool | None = None
    shot: Shot | None = None
    rated: Face | None = None
    rated_at: float = -math.inf
    published: Shot | None = None
    published_at: float = -math.inf
    reported_at: float = -math.inf


class Tracker:
    """Follows faces from frame to frame. It does no I/O, and reads the time off the frames.

    Args:
        threshold: The score that starts a visit. Weaker faces can only continue one.
    """

    def __init__(self, settings: VisitSettings, threshold: float) -> None:
        self._settings = settings
        self._threshold = threshold
        self._visits: list[_Visit] = []
        run = secrets.token_hex(4)  # Not the time: a Pi may boot twice into the same second.
        self._ids = (f"{run}-{number}" for number in count(1))
        self._previous_clock = self._clock = self._time = 0.0
        self._shape: tuple[int, ...] = (0, 0)

    @property
    def tracks(self) -> list[Track]:
        """Every face being followed, confirmed or not."""
        return [visit.track for visit in self._visits]

    @property
    def faces(self) -> list[Face]:
        """The boxes of the open visits that are in sight."""
        return [v.track.face(*self._shape) for v in self._visits if v.id and not v.track.missed]

    def update(self, frame: Frame, faces: Iterable[Face]) -> list[Event]:
        """Take the faces of a frame in which every track was looked for, best first."""
        events = self.end_all("left") if frame.grey.shape != self._shape else []
        self._previous_clock = self._clock
        self._clock, self._time, self._shape = frame.clock, frame.time, frame.grey.shape
        seen = list(self._match(frame, [face for face in faces if not self._ignored(face)]))
        for visit in [visit for visit in self._visits if self._has_left(visit)]:
            events += self._end(visit, "left")
        for visit, face in seen:
            if visit in self._visits:
                events += self._report(visit, face, frame)
        return events

    def end_all(self, reason: EndReason) -> list[Event]:
        """End every visit, as of the last frame."""
        return [event for visit in self._visits[:] for event in self._end(visit, reason)]

    def _ignored(self, face: Face) -> bool:
        centre, (height, width) = Place.of(face).centre, self._shape
        return self._settings.ignores(centre.real / width, centre.imag / height)

    def _match(self, frame: Frame, faces: list[Face]) -> Iterator[tuple[_Visit, Face]]:
        """Give each face to its likeliest track, surest pairs first, or to a new one."""
        places = [Place.of(face) for face in faces]
        wearers = places + [track.place for track in self.tracks]
        sure = [self._may_start(face, wearers) for face in faces]
        pairs = []
        for number, visit in enumerate(self._visits):
            visit.track.missed = True
            fading = self._clock - visit.last_strong > WEAK_HOLD_SECONDS
            for index, place in enumerate(places):
                if fading and faces[index].score < self._threshold:
                    continue
                weak = not sure[index]
                if (cost := visit.track.mismatch(place, self._clock, weak)) < math.inf:
                    pairs.append((cost + weak / 2 + (visit.id is None) / 4, number, index))

        free = dict(enumerate(faces))
        for _, number, index in sorted(pairs):
            if (visit := self._visits[number]).track.missed and index in free:
                face = free.pop(index)
                if sure[index] or (visit.id and face.score >= self._threshold):
                    self._count_strong(visit)
                visit.track.follow(face, frame)
                yield visit, face
        for index, face in free.items():
            if sure[index] and not self._repeats(places[index]):
                self._visits.append(visit := _Visit(Track(face, frame), self._clock))
                yield visit, face

    def _may_start(self, face: Face, wearers: list[Place]) -> bool:
        if face.score < self._threshold:
            return False
        place = Place.of(face)
        return face.score >= PRINT_THRESHOLD or not any(each.wears(place) for each in wearers)

    def _count_strong(self, visit: _Visit) -> None:
        """Count toward confirming only the time between two strong sightings in a row."""
        if visit.last_strong == self._previous_clock:
            visit.strong_seconds += self._clock - visit.last_strong
        visit.last_strong = self._clock

    def _repeats(self, place: Place) -> bool:
        """Whether this is a second box on a face that was just found."""
        return any(
            track.place.covers(place.centre) or place.covers(track.place.centre)
            for track in self.tracks
            if not track.missed
        )

    def _has_left(self, visit: _Visit) -> bool:
        if visit.id is None:
            return self._clock - visit.last_strong > UNCONFIRMED_HOLD_SECONDS
        unseen = self._clock - visit.track.last_seen
        return visit.track.missed and unseen + SLACK_SECONDS >= self._settings.hold_seconds

    def _report(self, visit: _Visit, face: Face, frame: Frame) -> list[Event]:
        settings = self._settings
        if face is not visit.rated or self._clock - visit.rated_at >= RERATE_SECONDS:
            visit.rated, visit.rated_at, turned = face, self._clock, turn(face)
            visit.facing = is_facing(turned, visit.facing)
            visit.shot = better_shot(frame, face, turned, visit.shot, settings.shot_padding)
        if visit.id is None:
            if visit.strong_seconds + SLACK_SECONDS < settings.confirm_seconds:
                return []
            visit.id, visit.track.confirmed = next(self._ids), True
            return [self._event("start", visit, publish=True)]
        publish = self._clock - visit.published_at >= SHOT_SECONDS
        due = self._clock - visit.reported_at + SLACK_SECONDS >= settings.update_seconds
        if due or (publish and visit.shot is not visit.published):
            return [self._event("update", visit, publish)]
        return []

    def _end(self, visit: _Visit, reason: EndReason) -> list[Event]:
        self._visits.remove(visit)
        return [self._event("end", visit, True, reason)] if visit.id else []

    def _event(
        self, kind: EventType, visit: _Visit, publish: bool, reason: EndReason | None = None
    ) -> Event:
        assert visit.id is not None
        if new_shot := publish and visit.shot is not visit.published:
            visit.published, visit.published_at = visit.shot, self._clock
        visit.reported_at = self._clock
        offset, (height, width) = self._time - self._clock, self._shape
        return Event(
            type=kind,
            id=visit.id,
            time=self._time,
            face=visit.track.face(height, width),
            image_width=width,
            image_height=height,
            facing=visit.facing,
            first_seen=visit.track.first_seen + offset,
            last_seen=visit.track.last_seen + offset,
            count=sum(other.id is not None for other in self._visits),
            shot=visit.published,
            new_shot=new_shot,
            reason=reason,
        )
