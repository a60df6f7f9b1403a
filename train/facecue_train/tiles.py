"""Tiles: small pictures with a face or a false candidate in the middle, all at one scale."""

import cv2
import numpy as np

SIDE = 72
FACE = 32
"""The size of the square in a tile's middle."""


def cut_tiles(image: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Cut uint8 (n, SIDE, SIDE) tiles from a grey image, repeating its edge."""
    tiles = np.empty((len(squares), SIDE, SIDE), np.uint8)
    for tile, (x, y, size) in zip(tiles, squares.tolist(), strict=True):
        span = max(round(size * SIDE / FACE), 1)
        left, top = x - span / 2, y - span / 2
        # Whole pixels, unless half a pixel's error would show: interpolation blurs.
        if span >= SIDE:
            left, top = round(left), round(top)
        patch = cv2.getRectSubPix(
            image, (span, span), (left + (span - 1) / 2, top + (span - 1) / 2)
        )
        method = cv2.INTER_AREA if span > SIDE else cv2.INTER_CUBIC
        cv2.resize(patch, (SIDE, SIDE), dst=tile, interpolation=method)
    return tiles
