"""What the cascade sees: sixteen byte planes, with one value for each cell of 2x2 pixels.

Windows lie one cell apart, so a feature of neighbouring windows is a run of neighbouring bytes.
A tile's planes are interleaved by row with a fixed pitch, so a feature is one fixed offset.
"""

import numpy as np

from facecue.detect.cpu import REGISTER_BYTES as LANES
from facecue.detect.grey import brighten
from facecue.detect.jit import inner, kernel
from facecue.detect.simd import average, distance, every, load, saturating_add, store
from facecue.model.parts import CHANNELS, GRID

PAIRS = 2 * LANES

WINDOW = 2 * (GRID + 3)
"""The pixels across that a window's features depend on."""
FACE = 16
"""The pixels across a face in a window."""

PITCH = 192
# Grey levels, then signed contrasts about 128, then gradient strengths. The last four planes
# hold unsmoothed gradients, and are not features.
(
    PIXEL_A, PIXEL_B, PIXEL_C, PIXEL_D, MEAN, BLUR,
    SPOT, SLOPE_X, SLOPE_Y, BAR,
    EDGE, WIDE_EDGE, EDGE_X, EDGE_Y, EDGE_DOWN, EDGE_UP,
    RAW_X, RAW_Y, RAW_DOWN, RAW_UP,
) = range(0, 20 * PITCH, PITCH)  # fmt: skip
ROW = 21 * PITCH  # An odd number of cache lines, so that rows do not evict each other.

FAMILIES = (range(6), range(6, 10), range(10, 16))
"""The channels whose values are comparable."""


def _feature_offsets() -> np.ndarray:
    plane, row, column = np.indices((CHANNELS, GRID, GRID))
    # Filters over 3x3 cells are stored at their corner; unfiltered planes move to match.
    unfiltered = np.isin(plane * PITCH, (PIXEL_A, PIXEL_B, PIXEL_C, PIXEL_D, MEAN, EDGE))
    return ((row + unfiltered) * ROW + plane * PITCH + column + unfiltered).ravel()


FEATURE_OFFSETS = _feature_offsets()
"""Where each feature (channel, row, column, flattened) lies, counted from its window."""


@inner
def _strength(a, b, c, d, e, f, g, h):  # type: ignore[no-untyped-def]
    first = saturating_add(distance(a, b), distance(c, d))
    return average(first, saturating_add(distance(e, f), distance(g, h)))


@inner
def _blend(a, b, c):  # type: ignore[no-untyped-def]
    return average(average(a, c), b)


@inner
def _blend_across(planes, at):  # type: ignore[no-untyped-def]
    return _blend(load(planes, at, LANES), load(planes, at + 1, LANES), load(planes, at + 2, LANES))


@inner
def _contrast(a, b):  # type: ignore[no-untyped-def]
    return average(a, b ^ 255)


@kernel
def compute_channels(level: np.ndarray, columns: int, rows: int, planes: np.ndarray) -> None:
    """Fill `planes` for `columns` x `rows` windows.

    `level` holds the pixels of those windows, and then at least 2 * PITCH spare bytes.
    """
    width = 2 * (columns - 1) + WINDOW
    for row in range(rows + GRID + 1):
        for column in range(0, columns + GRID + 1, LANES):
            # a b e    The cell is a, b, c, d.
            # c d f
            # g h i
            at = 2 * (row * width + column)
            upper, lower = load(level, at, PAIRS), load(level, at + width, PAIRS)
            below = load(level, at + 2 * width, PAIRS)
            a, b = every(upper, 2, 0), every(upper, 2, 1)
            c, d = every(lower, 2, 0), every(lower, 2, 1)
            g, h = every(below, 2, 0), every(below, 2, 1)
            e = every(load(level, at + 2, PAIRS), 2, 0)
            f = every(load(level, at + width + 2, PAIRS), 2, 0)
            i = every(load(level, at + 2 * width + 2, PAIRS), 2, 0)
            across, down = _strength(a, b, b, e, c, d, d, f), _strength(a, c, c, g, b, d, d, h)
            at = row * ROW + column
            store(planes, at + PIXEL_A, a)
            store(planes, at + PIXEL_B, b)
            store(planes, at + PIXEL_C, c)
            store(planes, at + PIXEL_D, d)
            store(planes, at + MEAN, average(average(a, b), average(c, d)))
            store(planes, at + EDGE, brighten(average(across, down)))
            store(planes, at + RAW_X, across)
            store(planes, at + RAW_Y, down)
            store(planes, at + RAW_DOWN, _strength(a, d, b, f, c, h, d, i))
            store(planes, at + RAW_UP, _strength(b, c, e, d, d, g, f, h))
    for row in range(rows + GRID - 1):
        for column in range(0, columns + GRID - 1, LANES):
            at = row * ROW + column
            upper = _blend_across(planes, at + MEAN)
            middle = _blend_across(planes, at + MEAN + ROW)
            lower = _blend_across(planes, at + MEAN + 2 * ROW)
            blur, centre = _blend(upper, middle, lower), at + MEAN + ROW + 1
            left, right = load(planes, centre - 1, LANES), load(planes, centre + 1, LANES)
            store(planes, at + BLUR, blur)
            store(planes, at + SPOT, load(planes, centre, LANES) - blur + 128)
            store(planes, at + SLOPE_X, _contrast(left, right))
            store(planes, at + SLOPE_Y, _contrast(upper, lower))
            store(planes, at + BAR, _contrast(middle, average(upper, lower)))
            upper = _blend_across(planes, at + EDGE)
            middle = _blend_across(planes, at + EDGE + ROW)
            lower = _blend_across(planes, at + EDGE + 2 * ROW)
            store(planes, at + WIDE_EDGE, _blend(upper, middle, lower))
            for raw in range(at + RAW_X, at + RAW_UP + 1, PITCH):
                upper = average(load(planes, raw, LANES), load(planes, raw + 1, LANES))
                lower = average(load(planes, raw + ROW, LANES), load(planes, raw + ROW + 1, LANES))
                store(planes, raw + EDGE_X - RAW_X, brighten(average(upper, lower)))
