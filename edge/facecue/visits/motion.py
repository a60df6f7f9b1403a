"""Where the picture has changed, judged on a thumbnail for a few microseconds' work."""

import cv2
import numpy as np

from facecue.detect.face import Region

CELL = 8  # A thumbnail pixel stands for this many pixels each way,
BLOCK = 2  # and a block for this many cells.
CHANGED_SHARE = 100  # Of 255: two cells of a block's four. One alone is noise.
CONTRAST = 0.07  # A change that counts, as a share of the mean brightness,
NOISE_FACTOR = 4  # plus this many times the median change,
MOST_NOISE = 0.13  # which is capped at this share: half the picture may really be moving.
LARGEST_FACE = 2.0  # A face that has just appeared is at most this many times the change's size.
MOST_REGIONS = 8  # Past this, one search of all that they span is cheaper.
DARK_RANGE = 10
DARK_LEVEL = 48


def thumbnail(grey: np.ndarray) -> np.ndarray:
    """Each cell's mean, from a quarter of its pixels. Both steps are OpenCV's fastest kind."""
    height, width = (max(1, round(side / (CELL * BLOCK))) * BLOCK for side in grey.shape)
    return _halved(cv2.resize(grey, (2 * width, 2 * height)))


def is_too_dark(cells: np.ndarray, was_dark: bool = False) -> bool:
    """Whether a thumbnail is black, with no detail left to find a face in."""
    darkest, brightest, _, _ = cv2.minMaxLoc(cells)
    return brightest < DARK_LEVEL and brightest - darkest < DARK_RANGE * (1.5 if was_dark else 1)


class Motion:
    """Compares each frame that it is shown with what it last reported."""

    def __init__(self) -> None:
        self.too_dark = False
        self._reference = np.zeros((0, 0), np.uint8)

    def regions(self, grey: np.ndarray) -> list[Region]:
        """The parts of the image in which a face may have appeared."""
        cells = thumbnail(grey)
        self.too_dark = is_too_dark(cells, self.too_dark)
        height, width = grey.shape
        if cells.shape != self._reference.shape:
            self._reference = cells
            return [Region(0, 0, width, height)]

        change = cv2.absdiff(cells, self._reference)
        brightness = cv2.mean(cells)[0]
        least = max(1, CONTRAST * brightness)
        if cv2.norm(change, cv2.NORM_INF) <= least:
            return []
        median = np.searchsorted(np.bincount(change.ravel()).cumsum(), change.size / 2)
        limit = least + min(NOISE_FACTOR * int(median), max(2, MOST_NOISE * brightness))
        changed = cv2.threshold(change, limit, 255, cv2.THRESH_BINARY)[1]
        # Other cells keep their old value, so that a slow change adds up until it counts.
        cv2.copyTo(cells, changed, self._reference)

        blocks = cv2.threshold(_halved(changed), CHANGED_SHARE, 255, cv2.THRESH_BINARY)[1]
        if not cv2.countNonZero(blocks):
            return []
        # Growing by a block joins the pieces of one face, and takes in a centre just outside.
        blocks = cv2.dilate(blocks, None)
        outlines = cv2.findContours(blocks, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        boxes = [cv2.boundingRect(outline) for outline in outlines]
        if len(boxes) > MOST_REGIONS:
            boxes = [cv2.boundingRect(blocks)]
        across, down = width / blocks.shape[1], height / blocks.shape[0]
        return [
            Region(
                round(x * across),
                round(y * down),
                round(w * across),
                round(h * down),
                max_size=LARGEST_FACE * max(w * across, h * down),
            )
            for x, y, w, h in boxes
        ]


def _halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
