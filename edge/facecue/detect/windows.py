"""Where the cascade's windows lie: the pyramid's levels, their grids, and tiles of those."""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from facecue.detect.channels import FACE
from facecue.detect.face import Region

LEVEL_RATIO = 2 ** (1 / 3)
TILE_COLUMNS, TILE_ROWS = 128, 96
"""Levels are searched in tiles of this many windows: they fit a Pi's cache, and bound memory."""

_LEVEL_REACH = math.sqrt(LEVEL_RATIO)

Cells = tuple[int, int, int, int]
"""A rectangle of a level's windows: first column, end column, first row, end row."""


@lru_cache(maxsize=64)
def level_sizes(width: int, height: int, smallest: float, largest: float) -> tuple[float, ...]:
    """The face size of each level that it takes to cover `smallest` to `largest`."""
    sizes = []
    # A face may be somewhat larger than the image, as in a tight portrait.
    while smallest <= min(largest, 1.3 * min(width, height)):
        sizes.append(smallest * _LEVEL_REACH)
        smallest *= LEVEL_RATIO
    return tuple(sizes)


@lru_cache(maxsize=256)
def _grid(length: int, size: float) -> tuple[float, float, int]:
    """The first window's centre, the stride and the count along one side of the image."""
    stride = 2 * size / FACE
    count = max(1, int(length / stride) - 1)
    return (length - (count - 1) * stride) / 2, stride, count


def _span(length: int, size: float, low: float, high: float) -> tuple[int, int]:
    """The first and the end number of the windows that cover centres from `low` to `high`."""
    origin, stride, count = _grid(length, size)
    first = min(max(math.floor((low - origin) / stride), 0), count - 1)
    return first, min(max(math.ceil((high - origin) / stride), 0), count - 1) + 1


def _tiles(width: int, height: int, levels: list[tuple[float, list[Cells]]]) -> np.ndarray:
    tiles = []
    for size, rectangles in levels:
        (x, stride, _), (y, _, _) = _grid(width, size), _grid(height, size)
        for left, right, top, bottom in rectangles:
            for row in range(top, bottom, TILE_ROWS):
                for column in range(left, right, TILE_COLUMNS):
                    extent = min(TILE_COLUMNS, right - column), min(TILE_ROWS, bottom - row)
                    tiles.append((x + column * stride, y + row * stride, size, *extent))
    return np.array(tiles, np.float64).reshape(-1, 5)


@lru_cache(maxsize=16)
def image_tiles(width: int, height: int, smallest: float, largest: float) -> np.ndarray:
    """The tiles that search a whole image.

    Each is a row of the first window's centre x and y, the face size, and its columns and rows.
    """
    sizes = level_sizes(width, height, smallest, largest)
    levels = [(s, [(0, _grid(width, s)[2], 0, _grid(height, s)[2])]) for s in sizes]
    return _tiles(width, height, levels)


def region_tiles(
    width: int, height: int, smallest: float, largest: float, regions: Iterable[Region]
) -> np.ndarray:
    """The tiles that search some regions. No window is in two, which would double its evidence."""
    levels = level_sizes(width, height, smallest, largest)
    wanted: dict[float, list[Cells]] = {}
    for region in regions:
        left, top = region.x, region.y
        right, bottom = left + region.width, top + region.height
        if min(right, width) <= max(left, 0) or min(bottom, height) <= max(top, 0):
            continue
        low, high = region.min_size / _LEVEL_REACH, (region.max_size or math.inf) * _LEVEL_REACH
        for size in levels:
            if low <= size <= high:
                cells = (*_span(width, size, left, right), *_span(height, size, top, bottom))
                known = wanted.setdefault(size, [])
                known += _without(cells, known)
    return _tiles(width, height, sorted(wanted.items()))


def _without(cells: Cells, others: list[Cells]) -> list[Cells]:
    """Rectangles that cover what `cells` has and `others` lack."""
    pieces = [cells]
    for left, right, top, bottom in others:
        whole, pieces = pieces, []
        for a, b, c, d in whole:
            if a >= right or b <= left or c >= bottom or d <= top:
                pieces.append((a, b, c, d))
                continue
            upper, lower = max(c, top), min(d, bottom)
            around = (
                (a, b, c, upper),
                (a, b, lower, d),
                (a, left, upper, lower),
                (right, b, upper, lower),
            )
            pieces += [p for p in around if p[0] < p[1] and p[2] < p[3]]
    return pieces
