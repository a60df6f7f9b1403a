"""What the service hands to an output, and what it expects of one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

    from facecue.detect.face import Face
    from facecue.visits.events import Event

Zone = tuple[float, float, float, float]
"""Left, top, width and height, as fractions of the frame."""


class OutputError(Exception):
    """An output cannot do as it was configured. The message gives the cause and the remedy."""


class Output:
    """One destination for events. `handle` and `tick` run on its own thread, and may block."""

    name: str
    """Its table in the settings."""

    tick_seconds: float | None = None
    """How long it may go without a call to `tick`."""

    def wants(self, event: "Event") -> bool:
        """Whether to queue `event` for `handle`. This runs in the detection loop."""
        return event.type != "update" or event.new_shot

    def handle(self, event: "Event") -> None:
        raise NotImplementedError

    def tick(self) -> None:
        """Do upkeep: at the start, after each event, and when idle."""

    def close(self) -> None:
        """Release everything, promptly. If `handle` is stuck, it is still running."""


@dataclass(frozen=True, slots=True)
class Status:
    """How the service is doing at one moment.

    Attributes:
        online: Whether the camera delivers frames. It stays true while paused.
        problem: What is wrong, in one line with no password: why the camera is offline,
            or "too dark".
        latency_ms: From a frame's capture to the end of its search.
        dropped_frames: Frames that were replaced by a newer one before they were searched.
    """

    online: bool = False
    paused: bool = False
    problem: str | None = None
    fps: float = 0.0
    latency_ms: float = 0.0
    frames: int = 0
    dropped_frames: int = 0


@dataclass(frozen=True, slots=True)
class View:
    """A grey search image, and the faces found in it."""

    image: "np.ndarray"
    faces: tuple["Face", ...]


class LatestFrame:
    """Hands one frame at a time from the detection loop to a viewer, when the viewer asks."""

    def __init__(self) -> None:
        self._receiver: Callable[[View], object] | None = None

    def offer(self, image: "np.ndarray", faces: Iterable["Face"]) -> None:
        """Copy the frame if it was asked for. The caller may reuse `image` afterwards."""
        if (receiver := self._receiver) is not None:
            self._receiver = None
            receiver(View(image.copy(), tuple(faces)))

    def request(self, receiver: Callable[[View], object] | None) -> None:
        """Have the next frame passed to `receiver`, on the loop's thread. None withdraws."""
        self._receiver = receiver


@dataclass(frozen=True, slots=True)
class Link:
    """An output's only contact with the service. Outputs call it from threads of their own.

    Attributes:
        status: Returns the present status at once. It is polled a few times a second.
        set_paused: Asks for detection to pause or resume, and returns at once.
        zones: The ignore zones, for drawing.
    """

    status: Callable[[], Status]
    set_paused: Callable[[bool], None]
    latest_frame: LatestFrame = field(default_factory=LatestFrame)
    zones: tuple[Zone, ...] = ()
