"""Merges boxes that show the same face: the cascade's windows, and later the looks' results."""

import numpy as np

from facecue.detect.jit import kernel


def group(windows: np.ndarray, reach: float, size_ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """Let each window, best first, claim the unclaimed ones around it.

    Args:
        windows: float32 rows of centre x, centre y, size, positive score.
        reach: How far apart centres may be along each axis, as a share of the larger size.
        size_ratio: How much larger or smaller than its leader a window may be.

    Returns:
        For each group, best first: its leader's row number, and a row like a window's with
        the members' score-weighted mean square and the sum of their scores.
    """
    order, merged = (-windows[:, 3]).argsort(kind="stable"), np.empty_like(windows)
    links = np.empty(3 * len(windows), np.int64)
    groups = _group(windows, order, reach, size_ratio, links, merged)
    return order[:groups], merged[:groups]


@kernel
def _group(
    windows: np.ndarray,
    order: np.ndarray,
    reach: float,
    size_ratio: float,
    links: np.ndarray,
    merged: np.ndarray,
) -> int:
    """Windows are chained by grid cell, about one a cell, which keeps a crowd's cost linear.

    `links` holds each window's successor, then whether it is claimed, then each cell's first.
    The leaders are written over the start of `order`.
    """
    count = len(windows)
    left = top = np.inf
    right = bottom = -np.inf
    for n in range(count):
        left, right = min(left, windows[n, 0]), max(right, windows[n, 0])
        top, bottom = min(top, windows[n, 1]), max(bottom, windows[n, 1])
    across = int(np.sqrt(count))
    per_x, per_y = across / (right - left + 1), across / (bottom - top + 1)
    claimed, firsts = count, 2 * count
    for cell in range(across * across):
        links[firsts + cell] = -1
    for n in range(count):
        row = min(int((windows[n, 1] - top) * per_y), across - 1)
        cell = firsts + row * across + min(int((windows[n, 0] - left) * per_x), across - 1)
        links[n], links[cell], links[claimed + n] = links[cell], n, 0

    groups = 0
    for rank in range(count):
        leader = order[rank]
        if links[claimed + leader]:
            continue
        x, y, size = windows[leader, 0], windows[leader, 1], windows[leader, 2]
        radius = reach * size * size_ratio
        first_column = max(int((x - radius - left) * per_x), 0)
        end_column = min(int((x + radius - left) * per_x) + 1, across)
        end_row = min(int((y + radius - top) * per_y) + 1, across)
        sum_x = sum_y = sum_size = weights = 0.0
        for row in range(max(int((y - radius - top) * per_y), 0), end_row):
            for column in range(first_column, end_column):
                n = links[firsts + row * across + column]
                while n >= 0:
                    other, weight = windows[n, 2], np.float64(windows[n, 3])
                    apart = max(abs(windows[n, 0] - x), abs(windows[n, 1] - y))
                    larger, smaller = max(size, other), min(size, other)
                    near = apart <= reach * larger and larger <= size_ratio * smaller
                    if near and not links[claimed + n]:
                        links[claimed + n] = 1
                        sum_x += weight * windows[n, 0]
                        sum_y += weight * windows[n, 1]
                        sum_size += weight * other
                        weights += weight
                    n = links[n]
        merged[groups, 0], merged[groups, 1] = sum_x / weights, sum_y / weights
        merged[groups, 2], merged[groups, 3], order[groups] = sum_size / weights, weights, leader
        groups += 1
    return groups
