"""Merges boxes that show the same face: the cascade's windows, and later the looks' results."""

import numpy as np

from facecue.detect.jit import kernel
from facecue.detect.simd import item

_DIGITS = 256


def group(windows: np.ndarray, reach: float, size_ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """Let each window, best first, claim the unclaimed ones around it.

    Args:
        windows: float32 rows of centre x, centre y, size, positive score.
        reach: How far apart centres may be along each axis, as a share of the larger size.
        size_ratio: How much larger or smaller than its leader a window may be.

    Returns:
        For each group, best first: its leader's row number, and a row like a window's with
        the members' mean square, weighted by their scores squared, and the sum of their scores.
    """
    order, merged = np.empty((2, len(windows)), np.int64), np.empty_like(windows)
    room = np.empty(2 * len(windows) + _DIGITS + 1, np.int64)
    groups = _group(windows, reach, size_ratio, order, room, merged)
    return order[0, :groups], merged[:groups]


@kernel
def _sort(room: np.ndarray, keys: int, order: np.ndarray, source: int) -> None:
    """Sort `order[source]` stably into the other row, by each number's key, which is in `room`.

    The keys come first in `room`, and then each key's start in the result is left there.
    """
    count = order.shape[1]
    for key in range(keys + 1):
        room[count + key] = 0
    for n in range(count):
        room[count + room[n]] += 1
    for key in range(keys):
        room[count + key + 1] += room[count + key]
    for rank in range(count - 1, -1, -1):
        n = order[source, rank]
        room[count + room[n]] -= 1
        order[1 - source, room[count + room[n]]] = n


@kernel
def _group(
    windows: np.ndarray,
    reach: float,
    size_ratio: float,
    order: np.ndarray,
    room: np.ndarray,
    merged: np.ndarray,
) -> int:
    """Windows are sorted by grid cell, about one a cell, which keeps a crowd's cost linear.

    `order` holds them by score, and by cell. The leaders are written over its start.
    """
    count = len(windows)
    left = top = np.inf
    right = bottom = -np.inf
    for n in range(count):
        left, right = min(left, windows[n, 0]), max(right, windows[n, 0])
        top, bottom = min(top, windows[n, 1]), max(bottom, windows[n, 1])
        order[0, n] = n
    for place in range(4):  # Positive floats rise with their bits.
        for n in range(count):
            room[n] = ~np.float32(windows[n, 3]).view(np.int32) >> 8 * place & _DIGITS - 1
        _sort(room, np.int64(_DIGITS), order, place % 2)
    across = int(np.sqrt(count))
    per_x, per_y = across / (right - left + 1), across / (bottom - top + 1)
    for n in range(count):
        row = min(int((windows[n, 1] - top) * per_y), across - 1)
        room[n] = row * across + min(int((windows[n, 0] - left) * per_x), across - 1)
    _sort(room, across * across, order, np.int64(0))

    groups, starts, claimed = 0, count, -1  # A claimed window's cell is overwritten.
    for rank in range(count):
        leader = order[0, rank]
        if room[leader] == claimed:
            continue
        x, y, size = windows[leader, 0], windows[leader, 1], windows[leader, 2]
        radius = reach * size * size_ratio
        first_column = max(int((x - radius - left) * per_x), 0)
        end_column = min(int((x + radius - left) * per_x) + 1, across)
        end_row = min(int((y + radius - top) * per_y) + 1, across)
        sum_x = sum_y = sum_size = weights = scores = 0.0
        for row in range(max(int((y - radius - top) * per_y), 0), end_row):
            cells = starts + row * across
            for at in range(room[cells + first_column], room[cells + end_column]):
                one = np.uint64(item(order, count + at))
                other = windows[one, 2]
                apart = max(abs(windows[one, 0] - x), abs(windows[one, 1] - y))
                larger, smaller = max(size, other), min(size, other)
                # Without a branch, which no processor could predict.
                near = (apart <= reach * larger) & (larger <= size_ratio * smaller)
                score = np.float64(windows[one, 3]) * (near & (room[one] != claimed))
                weight = score * score  # So that a stray member hardly pulls.
                room[one] |= -np.int64(near)
                sum_x += weight * windows[one, 0]
                sum_y += weight * windows[one, 1]
                sum_size += weight * other
                weights, scores = weights + weight, scores + score
        merged[groups, 0], merged[groups, 1] = sum_x / weights, sum_y / weights
        merged[groups, 2], merged[groups, 3] = sum_size / weights, scores
        order[0, groups] = leader
        groups += 1
    return groups
