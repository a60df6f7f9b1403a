"""Where the cascade's windows lie: the pyramid's levels, their grids, and tiles of those."""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from facecue.detect.channels import FACE
from facecue.detect.face import Region

LEVEL_RATIO = 2 ** (1 / 3)
TILE_COLUMNS, TILE_ROWS = 128, 96
"""Levels are searched in tiles of this many windows: they fit a Pi's cache, and bound memory."""

_LEVEL_REACH = math.sqrt(LEVEL_RATIO)
# Nearer to the smallest faces than its reach allows: they have no level below to add evidence.
_FIRST_LEVEL = 1.06

Cells = tuple[int, int, int, int]
"""A rectangle of a level's windows: first column, end column, first row, end row."""


class _Level(NamedTuple):
    """A grid of windows for faces of one size. `x` and `y` are the first window's centre."""

    size: float
    stride: float
    x: float
    y: float
    columns: int
    rows: int

    def cover(self, region: Region) -> Cells:
        """The windows whose centres lie in a region, or next to it."""
        _, stride, x, y, columns, rows = self
        x, y = region.x - x, region.y - y
        return (
            min(max(math.floor(x / stride), 0), columns - 1),
            min(max(math.ceil((x + region.width) / stride) + 1, 1), columns),
            min(max(math.floor(y / stride), 0), rows - 1),
            min(max(math.ceil((y + region.height) / stride) + 1, 1), rows),
        )

    def tiles(self, cells: Cells) -> Iterator[tuple[float, ...]]:
        (size, stride, x, y, _, _), (left, right, top, bottom) = self, cells
        for row in range(top, bottom, TILE_ROWS):
            for column in range(left, right, TILE_COLUMNS):
                extent = min(TILE_COLUMNS, right - column), min(TILE_ROWS, bottom - row)
                yield x + column * stride, y + row * stride, size, *extent


@lru_cache(maxsize=64)
def _levels(width: int, height: int, smallest: float, largest: float) -> tuple[_Level, ...]:
    """The levels that it takes to cover faces from `smallest` to `largest`."""
    levels, size = [], smallest * _FIRST_LEVEL
    # A face may be somewhat larger than the image, as in a tight portrait.
    while size <= min(largest, 1.3 * min(width, height)) * _LEVEL_REACH:
        stride = 2 * size / FACE
        columns, rows = max(1, int(width / stride) - 1), max(1, int(height / stride) - 1)
        x, y = (width - (columns - 1) * stride) / 2, (height - (rows - 1) * stride) / 2
        levels.append(_Level(size, stride, x, y, columns, rows))
        size *= LEVEL_RATIO
    return tuple(levels)


@lru_cache(maxsize=16)
def image_tiles(width: int, height: int, smallest: float, largest: float) -> np.ndarray:
    """The tiles that search a whole image.

    Each is a row of the first window's centre x and y, the face size, and its columns and rows.
    """
    return region_tiles(width, height, smallest, largest, [Region(0, 0, width, height)])


def region_tiles(
    width: int, height: int, smallest: float, largest: float, regions: Iterable[Region]
) -> np.ndarray:
    """The tiles that search some regions. No window is in two, which would double its evidence."""
    wanted = []
    for region in regions:
        if not isinstance(region, Region):
            raise TypeError(f"regions must be facecue.Region objects, not {type(region).__name__}")
        right, bottom = min(region.x + region.width, width), min(region.y + region.height, height)
        if max(region.x, 0) < right and max(region.y, 0) < bottom:
            high = math.inf if region.max_size is None else region.max_size * _LEVEL_REACH
            wanted.append((region, region.min_size / _LEVEL_REACH, high))
    tiles: list[tuple[float, ...]] = []
    for level in _levels(width, height, smallest, largest):
        known: list[Cells] = []
        for region, low, high in wanted:
            if low <= level.size <= high:
                known += _without(level.cover(region), known)
        for cells in known:
            tiles += level.tiles(cells)
    return np.array(tiles, np.float64).reshape(-1, 5)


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
