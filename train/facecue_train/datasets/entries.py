"""An image's labels as some format states them, and their way to a `Photo`."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from facecue.capture.images import read_image
from facecue_train.datasets.photos import Photo, Problems
from facecue_train.errors import TrainingError

NO_LANDMARKS = (math.nan,) * 10
_LEAST_IN_VIEW = 0.1  # Of a box's area. With less, the box is in other units or another frame.
# For the EXIF orientations that swap width and height: whether x and y then run backwards.
_QUARTER_TURNS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}

log = logging.getLogger(__name__)


class Label(NamedTuple):
    """One row of an annotation file."""

    row: int
    kind: str
    box: Sequence[float]  # x, y, width, height
    confidence: float = 1.0
    ignored: bool = False
    landmarks: Sequence[float] = NO_LANDMARKS


@dataclass(eq=False, slots=True)
class Entry:
    """One image's labels, packed so that a million take little memory."""

    place: str  # Followed by a row's number, it names the row.
    size: tuple[float, float] | None  # The width and height that the boxes refer to, if stated.
    kinds: list[str]
    table: np.ndarray  # Columns: row, confidence, ignored, the box's four, the landmarks' ten.
    faults: list[str] = field(default_factory=list)  # About the rows that could not be read.

    @classmethod
    def of(
        cls,
        place: str,
        size: tuple[float, float] | None,
        labels: Sequence[Label],
        faults: list[str],
    ) -> "Entry":
        rows = [(n.row, n.confidence, n.ignored, *n.box, *n.landmarks) for n in labels]
        table = np.array(rows, float).reshape(-1, 17)
        return cls(place, size, [label.kind for label in labels], table, faults)


FRACTIONS = (1.0, 1.0)
"""The `size` of an entry whose boxes are shares of the upright image's width and height."""


def stated_size(
    width: float | str | None, height: float | str | None
) -> tuple[float, float] | None:
    """None for what tools write when they do not know: nothing, 0 or a word."""
    try:
        size = float(width or 0), float(height or 0)
    except ValueError:
        return None
    return size if all(1 < side < 1e9 for side in size) else None


def landmarks_of(keypoints: Sequence[float]) -> Sequence[float]:
    """From rows of x, y, visibility. Any set but our five is passed over."""
    if len(keypoints) != 15:
        return NO_LANDMARKS
    return [
        keypoints[n] if keypoints[n // 3 * 3 + 2] > 0 else math.nan for n in range(15) if n % 3 < 2
    ]


def face_kinds(source: Path, entries: Sequence[Entry], asked: Sequence[str]) -> set[str]:
    """Which classes are faces: those asked for, the only one, or the only one named so."""
    counts = Counter(kind for entry in entries for kind in entry.kinds)
    if asked:
        chosen = {kind for kind in counts if kind.casefold() in map(str.casefold, asked)}
    else:
        chosen = {kind for kind in counts if "face" in kind.casefold()} or set(counts)
    spellings = {kind.casefold() for kind in chosen}
    if counts and (not chosen or (len(spellings) > 1 and not asked)):
        listed = ", ".join(f"{kind!r} ({n})" for kind, n in counts.most_common(12))
        raise TrainingError(
            f"{source} has boxes of the classes {listed}; say which are faces with --label"
        )
    if others := sorted(set(counts) - chosen):
        log.info("%s: not faces, and so background: %s", source, ", ".join(map(repr, others)))
    return chosen


def to_photo(entry: Entry, path: Path, kinds: set[str], problems: Problems) -> Photo:
    """Move the boxes of these `kinds` into the upright image's pixels, and check each.

    A box that reaches past the edge is kept whole: it says where the cut face's centre is.

    Raises:
        ValueError: If the image is unreadable, or is not the one that was labelled.
    """
    table = entry.table[[kind in kinds for kind in entry.kinds]]
    boxes, points = table[:, 3:7], table[:, 7:].reshape(-1, 5, 2)
    faults, keep = list(entry.faults), np.ones(len(table), bool)
    if len(table):
        size, orientation = _upright_size(path)
        boxes, points = _upright(boxes, points, entry.size, size, orientation, path)
        for n, (row, box) in enumerate(zip(table[:, 0], boxes.tolist(), strict=True)):
            if 0 in box[2:]:  # A stray click, which hides no face.
                log.info("%s %d: passed over, as its box is empty", entry.place, row)
                keep[n] = False
            elif cause := _fault(box, size):
                faults.append(f"{entry.place} {row:.0f}: {cause}")
                keep[n] = False
    problems.add(*faults)
    faces, ignored = keep & (table[:, 2] == 0), keep & (table[:, 2] != 0)
    points = np.where(np.abs(points - boxes[:, None, :2]) < 3 * boxes[:, None, 2:], points, np.nan)
    return Photo(
        path,
        boxes[faces],
        points[faces],
        np.nan_to_num(table[faces, 1], nan=1),
        boxes[ignored],
        True,
        not faults,
    )


def _upright_size(path: Path) -> tuple[np.ndarray, int]:
    """The width and height once turned, and the EXIF orientation; from the header, if it can."""
    orientation = 1
    # Pillow raises many kinds of error, which `read_image` then puts into words.
    with suppress(Exception), Image.open(path) as image:
        size, orientation = image.size, image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.format != "TIFF":  # Whose size some releases of Pillow turn, and some do not.
            return np.array(size[::-1] if orientation in _QUARTER_TURNS else size), orientation
    return np.array(read_image(path).shape[::-1]), orientation


def _upright(
    boxes: np.ndarray,
    points: np.ndarray,
    stated: tuple[float, float] | None,
    size: np.ndarray,
    orientation: int,
    path: Path,
) -> tuple[np.ndarray, np.ndarray]:
    """Tools differ in whether they obey EXIF, and photos get resized: the stated size tells."""

    def fits(width: float, height: float) -> bool:
        return abs(math.log(width / height * size[1] / size[0])) < 0.02

    if stated is None:
        return boxes, points
    if stated == FRACTIONS or fits(*stated):
        return boxes * np.tile(size / stated, 2), points * (size / stated)
    if orientation not in _QUARTER_TURNS or not fits(*stated[::-1]):
        raise ValueError(
            f"{path}: it has {size[0]}x{size[1]} pixels, but its labels are for "
            f"{stated[0]:g}x{stated[1]:g}"
        )
    scale, backwards = size / stated[::-1], np.array(_QUARTER_TURNS[orientation])
    corners, sides, points = (a[..., ::-1] * scale for a in (boxes[:, :2], boxes[:, 2:], points))
    corners = np.where(backwards, size - corners - sides, corners)
    points = np.where(backwards, size - points, points)
    crossed = points[:, 0, 0] > points[:, 1, 0]
    points[crossed] = points[crossed][:, [1, 0, 2, 4, 3]]
    return np.column_stack([corners, sides]), points


def _fault(box: list[float], size: np.ndarray) -> str | None:
    x, y, width, height = box
    if not all(map(math.isfinite, box)) or min(width, height) < 0:
        return "its box has a negative size, or a value that is not a number"
    if max(box) < 1:
        return "its box is under one pixel wide; are its numbers shares of the image's size?"
    across, down = min(x + width, size[0]) - max(x, 0), min(y + height, size[1]) - max(y, 0)
    if min(across, down) <= 0 or across * down < _LEAST_IN_VIEW * width * height:
        return f"its box lies outside the image, which has {size[0]}x{size[1]} pixels"
    return None
