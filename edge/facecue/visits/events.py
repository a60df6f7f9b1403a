"""What the service reports: a visit's start, its updates and its end."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from facecue.detect.face import Face, Point

EventType = Literal["start", "update", "end"]
EndReason = Literal["left", "paused", "offline", "stopped"]


@dataclass(frozen=True, slots=True, eq=False)
class Shot:
    """A padded picture of a face, copied from the camera's large stream.

    Attributes:
        image: uint8 BGR, never empty. Many events share it, so do not draw on it.
        quality: Higher is better. Comparable only within a visit.
        time: When it was captured, as `Event.time`.
    """

    image: np.ndarray = field(repr=False)
    quality: float
    time: float


@dataclass(frozen=True, slots=True)
class Event:
    """One moment of a visit.

    Attributes:
        id: The visit's name, unique across restarts: lower-case letters, digits and `-`.
        time: When the frame was captured: Unix seconds, or seconds into a video file.
        face: The smoothed box in the search image's pixels; on `end`, where it was last seen.
        image_width, image_height: The search image's size.
        facing: Whether the face is turned to the camera; None for a model without landmarks.
        first_seen, last_seen: On the same clock as `time`. If that clock is set during the
            visit they move with it, so their difference is always the true duration.
        count: How many visits are open after this event.
        shot: The best picture of the visit so far.
        new_shot: Whether no earlier event carried `shot`, so that it should be published:
            true on `start`, and whenever the picture has clearly improved.
        reason: Why the visit ended; None before the end.
    """

    type: EventType
    id: str
    time: float
    face: Face
    image_width: int
    image_height: int
    facing: bool | None
    first_seen: float
    last_seen: float
    count: int
    shot: Shot | None = None
    new_shot: bool = False
    reason: EndReason | None = None

    @property
    def centre(self) -> Point:
        """The box's centre as fractions of the frame, from the top left corner."""
        return (
            (self.face.x + self.face.width / 2) / self.image_width,
            (self.face.y + self.face.height / 2) / self.image_height,
        )

    @property
    def duration_seconds(self) -> float:
        return self.last_seen - self.first_seen

    def as_dict(self) -> dict[str, Any]:
        """The event's JSON form. It holds no picture."""
        return {
            "type": self.type,
            "id": self.id,
            "time": round(self.time, 3),
            "face": self.face.as_dict(),
            "centre": [round(fraction, 4) for fraction in self.centre],
            "facing": self.facing,
            "image_width": self.image_width,
            "image_height": self.image_height,
            "first_seen": round(self.first_seen, 3),
            "last_seen": round(self.last_seen, 3),
            "duration_seconds": round(self.duration_seconds, 3),
            "count": self.count,
            "new_shot": self.new_shot,
            "reason": self.reason,
        }
