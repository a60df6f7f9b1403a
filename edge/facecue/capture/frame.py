"""A captured frame. Its pixels are converted only when asked for, as most frames never are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from facecue.capture.settings import CameraSettings

Box = tuple[float, float, float, float]
"""Left, top, width and height."""

TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}


class Pixels(Protocol):
    """One exposure, as the device delivered it."""

    @property
    def size(self) -> tuple[int, int]:
        """The large picture's width and height."""

    def grey(self) -> np.ndarray:
        """The whole view in grey, at any size. The array outlives `release`."""

    def colour(self, rows: slice, columns: slice) -> np.ndarray:
        """A BGR copy of a part of the large picture."""

    def release(self) -> None:
        """Give the buffers back to the device."""


@dataclass(frozen=True, slots=True)
class DecodedPixels:
    """A BGR array, as OpenCV decodes it."""

    image: np.ndarray

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    def grey(self) -> np.ndarray:
        return cv2.cvtColor(self.image, cv2.COLOR_BGR2GRAY)

    def colour(self, rows: slice, columns: slice) -> np.ndarray:
        return self.image[rows, columns].copy()

    def release(self) -> None:
        """An array needs no giving back."""


@dataclass(frozen=True)
class Frame:
    """One exposure, turned and flipped as the settings say. Valid until the next read.

    Attributes:
        clock: When it was captured, in seconds on a clock that never jumps.
        time: The same moment for people: Unix seconds, or seconds into a file.
    """

    pixels: Pixels
    settings: CameraSettings
    clock: float
    time: float

    @cached_property
    def grey(self) -> np.ndarray:
        """The search image, whose longer side is `search_size` at most."""
        grey = self.pixels.grey()
        height, width = grey.shape
        if (scale := self.settings.search_size / max(width, height)) < 1:
            size = max(1, round(width * scale)), max(1, round(height * scale))
            grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
        return self._orient(grey)

    def crop(self, box: Box) -> np.ndarray:
        """Copy a box of the search image from the large picture: BGR, clipped, never empty."""
        height, width = self.grey.shape
        x, y, box_width, box_height = box
        across = x / width, (x + box_width) / width
        down = y / height, (y + box_height) / height
        # Undo `_orient`, last step first.
        if self.settings.flip_horizontal:
            across = _mirrored(across)
        if self.settings.flip_vertical:
            down = _mirrored(down)
        for _ in range(self.settings.rotation // 90):
            across, down = down, _mirrored(across)
        columns, rows = self.pixels.size
        return self._orient(self.pixels.colour(_span(down, rows), _span(across, columns)))

    def _orient(self, image: np.ndarray) -> np.ndarray:
        if self.settings.rotation:
            image = cv2.rotate(image, TURNS[self.settings.rotation])
        if self.settings.flip_horizontal:
            image = cv2.flip(image, 1)
        if self.settings.flip_vertical:
            image = cv2.flip(image, 0)
        return image


def _mirrored(fractions: tuple[float, float]) -> tuple[float, float]:
    return 1 - fractions[1], 1 - fractions[0]


def _span(fractions: tuple[float, float], length: int) -> slice:
    start = min(max(round(fractions[0] * length), 0), length - 1)
    return slice(start, min(max(round(fractions[1] * length), start + 1), length))
