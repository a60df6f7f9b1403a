"""One face followed through time: where it is, where it should be next, and its steady box."""

import math
from dataclasses import dataclass

from facecue.capture.frame import Frame
from facecue.detect.face import Face, Region
from facecue.visits.motion import Likeness

# Distances are in face sizes.
FIRST_REACH = 0.8  # How far to look for a face whose speed is not yet known.
TRACKED_REACH = 0.3
SIZE_CHANGE = 1.25  # How much larger or smaller to look.
MATCH_DISTANCE = 1.0
WEAK_MATCH_DISTANCE = 0.6
WANDER_PER_SECOND = 1.5  # A hidden face may come back this much further away,
FURTHEST_WANDER = 1.5  # up to this.
CHEST_HALF_WIDTH, CHEST_TOP, CHEST_BOTTOM = 1.25, 1.25, 4.5
COAST_SECONDS = 0.4  # A hidden face is assumed to keep its speed this long.
STILL_SMOOTHING_SECONDS = 0.5
BRISK_STEP = 0.07  # Smoothing halves at a step of this size, and fades beyond.
DEAD_BAND = 0.045  # The reported box stays put while the smoothed one is this near.


@dataclass(frozen=True, slots=True)
class Place:
    """A box as the complex numbers x + iy of its centre, and width + i height."""

    centre: complex
    extent: complex

    @classmethod
    def of(cls, face: Face) -> "Place":
        extent = complex(face.width, face.height)
        return cls(complex(face.x, face.y) + extent / 2, extent)

    @property
    def size(self) -> float:
        return math.sqrt(self.extent.real * self.extent.imag)

    def step_to(self, other: "Place") -> float:
        """How far the box moves or swells, in face sizes."""
        return max(abs(other.centre - self.centre), abs(other.extent - self.extent) / 2) / self.size

    def toward(self, other: "Place", share: float) -> "Place":
        return Place(
            self.centre + share * (other.centre - self.centre),
            self.extent + share * (other.extent - self.extent),
        )

    def wears(self, other: "Place") -> bool:
        """Whether `other` lies where the chest of this face's owner would be."""
        offset = (other.centre - self.centre) / self.size
        return abs(offset.real) < CHEST_HALF_WIDTH and CHEST_TOP < offset.imag < CHEST_BOTTOM

    def covers(self, point: complex) -> bool:
        offset = 2 * (point - self.centre)
        return abs(offset.real) < self.extent.real and abs(offset.imag) < self.extent.imag


class Track:
    """Follows one face. All times are on the frames' steady clock.

    Attributes:
        place: The latest detection, unsmoothed.
        likeness: That detection, and how the face looked.
        missed: Whether the latest search failed to find the face.
        confirmed: Whether its visit has started.
    """

    def __init__(self, face: Face, frame: Frame) -> None:
        self.first_seen = self.last_seen = frame.clock
        self.missed = self.confirmed = False
        self.place = self._smooth = self._shown = Place.of(face)
        self.likeness = Likeness(frame.grey, face)
        self._velocity: complex | None = None

    def follow(self, face: Face, frame: Frame) -> None:
        """Take a new detection of this face, or the last one again if it looks unchanged."""
        if face is not self.likeness.face:
            self.likeness = Likeness(frame.grey, face)
        place, elapsed = Place.of(face), max(frame.clock - self.last_seen, 1e-3)
        velocity = (place.centre - self.place.centre) / elapsed
        if elapsed > COAST_SECONDS:
            self._velocity = None
        else:
            self._velocity = velocity if self._velocity is None else (velocity + self._velocity) / 2

        # As in the one-euro filter: smooth a still face hard, and a moving one hardly.
        briskness = 1 + (self._smooth.step_to(place) / BRISK_STEP) ** 2
        share = 1 - math.exp(-elapsed * briskness / STILL_SMOOTHING_SECONDS)
        self._smooth = self._smooth.toward(place, share)
        # Out of the dead band, a drifting box is pulled back in and a moving one goes all the way.
        if (step := self._shown.step_to(self._smooth)) > DEAD_BAND:
            self._shown = self._shown.toward(self._smooth, min(1, step / (2 * DEAD_BAND)))
        self.place, self.last_seen, self.missed = place, frame.clock, False

    def face(self, height: int, width: int) -> Face:
        """The steady box, inside an image of this size, with the latest score and landmarks."""
        extent = self._shown.extent
        corner = self._shown.centre - extent / 2
        x = min(max(round(corner.real), 0), width - 1)
        y = min(max(round(corner.imag), 0), height - 1)
        box = x, y, min(round(extent.real), width - x), min(round(extent.imag), height - y)
        return Face(*box, self.likeness.face.score, self.likeness.face.landmarks)

    def region(self, clock: float) -> Region:
        """Where to search for this face now."""
        size, expected = self.place.size, self._expected(clock)
        # A moving face may as well have stopped, so cover the whole way there.
        middle, way = (self.place.centre + expected) / 2, expected - self.place.centre
        unsure = self._velocity is None or self.missed
        reach = size * (FIRST_REACH if unsure else TRACKED_REACH)
        across, down = reach + abs(way.real) / 2, reach + abs(way.imag) / 2
        return Region(
            round(middle.real - across),
            round(middle.imag - down),
            round(2 * across),
            round(2 * down),
            size / SIZE_CHANGE,
            size * SIZE_CHANGE,
        )

    def mismatch(self, place: Place, clock: float, weak: bool) -> float:
        """How unlike this track a detection is; infinite if it cannot be the same face."""
        size = max(self.place.size, place.size)
        swell = abs(math.log(place.size / self.place.size))
        distance = abs(place.centre - self._expected(clock)) / size + swell
        stayed = abs(place.centre - self.place.centre) / size + swell
        wander = min(WANDER_PER_SECOND * (clock - self.last_seen), FURTHEST_WANDER)
        if min(distance, stayed) > (WEAK_MATCH_DISTANCE if weak else MATCH_DISTANCE + wander):
            return math.inf
        # A track that has been lost for a while must not outbid one that is in sight.
        return (2 * distance + stayed) / 3 + wander / 2

    def _expected(self, clock: float) -> complex:
        coasted = min(clock - self.last_seen, COAST_SECONDS)
        return self.place.centre + (self._velocity or 0) * coasted
