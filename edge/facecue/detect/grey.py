"""From a camera's pixels to the grey levels that every stage works on."""

import numpy as np

from facecue.detect.cpu import REGISTER_BYTES as LANES
from facecue.detect.jit import inner
from facecue.detect.simd import astype, average, every, load_clipped, minimum, saturating_add, store

_BGR, _BGRA = 3 * LANES, 4 * LANES


@inner
def brighten(level):  # type: ignore[no-untyped-def]
    """A four-piece likeness of the logarithm.

    Differences then depend little on exposure, and dark faces keep their few grey levels
    through the averaging that follows.
    """
    twice = saturating_add(level, level)
    shadows = minimum(saturating_add(twice, twice), saturating_add(twice, 24))
    return minimum(shadows, minimum(saturating_add(level, 64), average(level, 255)))


@inner
def _luma(blue, green, red):  # type: ignore[no-untyped-def]
    """What `cv2.cvtColor` gives, with its 15-bit weights split to fit 16-bit lanes.

    OpenCV itself would wake its own threads on every frame, and cost a second pass.
    """
    b, g, r = astype(blue, np.uint16), astype(green, np.uint16), astype(red, np.uint16)
    fine = (b * 23 + g * 35 + r * 70) >> 7
    return astype((b * 29 + g * 150 + r * 76 + fine + 128) >> 8, np.uint8)


@inner
def convert_row(image, start, width, channels, out, out_start):  # type: ignore[no-untyped-def]
    """Write a row's brightened grey levels, in whole vectors."""
    if channels == 1:
        for x in range(0, width, LANES):
            store(out, out_start + x, brighten(load_clipped(image, start + x, LANES)))
    elif channels == 3:
        for x in range(0, width, LANES):
            bgr = load_clipped(image, start + 3 * x, _BGR)
            grey = _luma(every(bgr, 3, 0), every(bgr, 3, 1), every(bgr, 3, 2))
            store(out, out_start + x, brighten(grey))
    else:
        for x in range(0, width, LANES):
            bgra = load_clipped(image, start + 4 * x, _BGRA)
            grey = _luma(every(bgra, 4, 0), every(bgra, 4, 1), every(bgra, 4, 2))
            store(out, out_start + x, brighten(grey))
