"""Squares: rows of centre x, centre y and size, which is the square root of a box's area."""

from collections.abc import Sequence

import numpy as np

from facecue.detect.face import Face


def to_squares(boxes: np.ndarray) -> np.ndarray:
    """From rows of x, y, width, height."""
    sizes = np.sqrt(boxes[:, 2] * boxes[:, 3])
    return np.column_stack([boxes[:, :2] + boxes[:, 2:4] / 2, sizes]).astype(np.float32)


def squares_of(faces: Sequence[Face]) -> np.ndarray:
    return to_squares(np.array([(f.x, f.y, f.width, f.height) for f in faces]).reshape(-1, 4))


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union, for each of `first` (rows) and each of `second` (columns)."""
    a, b = first[:, None, 2:3], second[None, :, 2:3]
    apart = np.abs(first[:, None, :2] - second[None, :, :2])
    shared = np.clip((a + b) / 2 - apart, 0, np.minimum(a, b)).prod(axis=2)
    return shared / (a[..., 0] ** 2 + b[..., 0] ** 2 - shared)
