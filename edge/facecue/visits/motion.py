"""Where the picture has changed, judged on thumbnails for a few microseconds' work."""

import cv2
import numpy as np

from facecue.detect.face import Face, Region

CELL = 8  # A thumbnail's pixel stands for this many pixels each way.
CONTRAST = 0.07  # A cell has changed if it differs by this share of its brightness,
NOISE_FACTOR = 2  # plus this many times the picture's mean change,
MOST_NOISE = 4  # which counts up to this many grey levels: everything may really be moving.
# A face that appears changes much of a face-sized window. Noise and swaying outlines do not.
DENSITY = 0.5
LARGEST_FACE = 2.0  # It is at most this many times the size of the change.
MOST_REGIONS = 4  # Past this, one search of all that they span is cheaper.
LIKENESS_SIZE = 16
LIKENESS_TOLERANCE = 0.3  # Of the face's contrast: a shift of a few percent of its size.
DARK_RANGE = 10
DARK_LEVEL = 48


def thumbnail(grey: np.ndarray) -> np.ndarray:
    """Each cell's mean, from a quarter of its pixels. Both steps are OpenCV's fastest kind."""
    height, width = max(1, grey.shape[0] // CELL), max(1, grey.shape[1] // CELL)
    return cv2.resize(cv2.resize(grey, (2 * width, 2 * height)), (width, height))


def is_too_dark(cells: np.ndarray, was_dark: bool = False) -> bool:
    """Whether a thumbnail is black, with no detail left to find a face in."""
    darkest, brightest, _, _ = cv2.minMaxLoc(cells)
    return brightest < DARK_LEVEL and brightest - darkest < DARK_RANGE * (1.5 if was_dark else 1)


class Likeness:
    """A face as it looked when it was detected. While that holds, so does the detection."""

    def __init__(self, grey: np.ndarray, face: Face) -> None:
        self.face = face
        self._shape = grey.shape
        self._patch = self._cut(grey)
        contrast = float(cv2.meanStdDev(self._patch)[1][0, 0])
        self._tolerance = LIKENESS_TOLERANCE * contrast * LIKENESS_SIZE

    def holds(self, grey: np.ndarray) -> bool:
        same_size = grey.shape == self._shape
        return same_size and cv2.norm(self._cut(grey), self._patch) < self._tolerance

    def _cut(self, grey: np.ndarray) -> np.ndarray:
        face = self.face
        box = grey[face.y : face.y + face.height, face.x : face.x + face.width]
        return cv2.resize(box, (LIKENESS_SIZE, LIKENESS_SIZE))


class Motion:
    """Compares each part of a frame with how it looked when it was last reported.

    Args:
        min_size: The smallest face that must be noticed, in pixels.
    """

    def __init__(self, min_size: float) -> None:
        self.too_dark = False
        self._window = 3 if min_size < 4 * CELL else 5
        self._reference = np.zeros((0, 0), np.uint8)

    def reset(self, grey: np.ndarray) -> None:
        """Note that all of this image is being searched."""
        self._reference = thumbnail(grey)
        self.too_dark = is_too_dark(self._reference, self.too_dark)

    def regions(self, grey: np.ndarray) -> list[Region]:
        """The parts of the image in which a face may have appeared."""
        cells, (height, width) = thumbnail(grey), grey.shape
        if cells.shape != self._reference.shape:
            self.reset(grey)
            return [Region(0, 0, width, height)]
        self.too_dark = is_too_dark(cells, self.too_dark)

        change = cv2.absdiff(cells, self._reference)
        noise = min(NOISE_FACTOR * cv2.mean(change)[0], MOST_NOISE)
        limit = cv2.convertScaleAbs(cells, alpha=CONTRAST, beta=max(1, noise))
        changed = (change > limit).view(np.uint8)
        if cv2.countNonZero(changed) < DENSITY * self._window**2 / 4:  # As in a corner.
            return []
        counts = cv2.boxFilter(changed, -1, (self._window, self._window), normalize=False)
        dense = (counts >= DENSITY * self._window**2).view(np.uint8)
        outlines = cv2.findContours(dense, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        if len(outlines) > MOST_REGIONS:
            outlines = [dense]

        regions, margin = [], self._window // 2
        across, down = width / cells.shape[1], height / cells.shape[0]
        for x, y, columns, rows in map(cv2.boundingRect, outlines):
            left, right = max(x - margin, 0), min(x + columns + margin, cells.shape[1])
            top, bottom = max(y - margin, 0), min(y + rows + margin, cells.shape[0])
            # Other cells keep their old value, so that a slow change adds up until it counts.
            self._reference[top:bottom, left:right] = cells[top:bottom, left:right]
            extent = round((right - left) * across), round((bottom - top) * down)
            corner = round(left * across), round(top * down)
            regions.append(Region(*corner, *extent, max_size=LARGEST_FACE * max(extent)))
        return regions
