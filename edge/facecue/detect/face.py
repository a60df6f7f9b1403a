"""What the detector is asked, and what it answers. Pixels count from the top left corner."""

import math
from dataclasses import dataclass
from typing import Any

Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Face:
    """A face's box, which lies inside the image.

    Attributes:
        score: From 0 to 1; the probability that this is a face.
        landmarks: The eyes, the nose and the mouth's corners as (x, y), image-left first.
            They may lie outside the image where its edge cuts the face.
            None with a model that has no landmarks.
    """

    x: int
    y: int
    width: int
    height: int
    score: float
    landmarks: tuple[Point, ...] | None = None

    def as_dict(self) -> dict[str, Any]:
        """The JSON form, rounded to what means something."""
        points = self.landmarks and [[round(x, 1), round(y, 1)] for x, y in self.landmarks]
        box = {"x": self.x, "y": self.y, "width": self.width, "height": self.height}
        return {**box, "score": round(self.score, 4), "landmarks": points}


@dataclass(frozen=True, slots=True)
class Region:
    """A part of the image to search: for faces whose *centre* lies in this rectangle.

    Attributes:
        min_size, max_size: The sizes to search, in pixels, within the detector's own limits.
            A face's size is the square root of its box's area.
    """

    x: int
    y: int
    width: int
    height: int
    min_size: float = 0
    max_size: float | None = None

    def __post_init__(self) -> None:
        if not math.isfinite(self.x + self.y + self.width + self.height + self.min_size):
            raise ValueError(f"a region's numbers must be finite, unlike those of {self}")
