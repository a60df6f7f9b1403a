"""What every kind of data set is read into."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from facecue.capture.errors import CaptureError
from facecue.capture.images import SUFFIXES, ImageError, read_image
from facecue.capture.settings import CameraSettings
from facecue.capture.video import VideoFile

CLIP_SUFFIXES = frozenset({
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".wmv", ".flv",
    ".h264", ".264", ".h265", ".mjpeg", ".mjpg",
})  # fmt: skip
MOST_FRAMES = 256
_MOST_NAMED = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, slots=True)
class Photo:
    """An image file and its labels, in the pixels of the upright image; or a clip, with none."""

    path: Path
    boxes: np.ndarray = field(default_factory=partial(np.zeros, (0, 4)))  # x, y, width, height
    landmarks: np.ndarray = field(default_factory=partial(np.zeros, (0, 5, 2)))  # Or NaN.
    confidences: np.ndarray = field(default_factory=partial(np.zeros, 0))  # The labeller's, or 1.
    ignored: np.ndarray = field(default_factory=partial(np.zeros, (0, 4)))  # Nor background.
    labelled: bool = False
    complete: bool = True  # False if a label was unreadable, so that a face may lack its box.

    @property
    def is_clip(self) -> bool:
        return not self.labelled and self.path.suffix.lower() not in SUFFIXES

    def pictures(self) -> Iterator[tuple[str, np.ndarray]]:
        """The grey image, or frames from all through the clip, each with a name for people.

        Raises:
            ImageError: If the file cannot be decoded.
        """
        if not self.is_clip:
            yield str(self.path), read_image(self.path)
            return
        try:
            frames = _frames(self.path)
        except CaptureError as error:
            raise ImageError(str(error)) from error
        yield from ((f"{self.path} at {time:.1f} s", grey) for time, grey in frames)


def _frames(path: Path) -> list[tuple[float, np.ndarray]]:
    """Evenly spaced frames, as the service would search them.

    A clip's stated length is often wrong, so the spacing doubles whenever there are too many.
    """
    frames, spacing = [], 1
    with closing(VideoFile(path, CameraSettings())) as clip, suppress(EOFError):
        for number in count():
            frame = clip.read(0)
            if number % spacing == 0:
                frames.append((frame.time, frame.grey))
            if len(frames) > MOST_FRAMES:
                frames, spacing = frames[::2], 2 * spacing
    return frames


def digest(photos: Iterable[Photo]) -> str:
    """Changes with the labels and the files' names and sizes, but not when the data is moved."""
    total = hashlib.sha256()
    for photo in photos:
        total.update(ascii(photo.path.name).encode())
        for labels in photo.boxes, photo.ignored, photo.landmarks, photo.confidences:
            total.update(labels.tobytes())
        if photo.path.exists():
            total.update(b"%d" % photo.path.stat().st_size)
    return total.hexdigest()


class Problems(list[str]):
    """The images and rows that were left out, each as a line that names it and the cause."""

    def add(self, *lines: str) -> None:
        for line in lines:
            self.append(line)
            if len(self) <= _MOST_NAMED:
                log.warning("left out: %s", line)
            elif len(self) == _MOST_NAMED + 1:
                log.warning("left out: more, which are counted at the end")
