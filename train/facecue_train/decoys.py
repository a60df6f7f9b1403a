"""Non-faces with the cues that a descriptor learns to trust too much.

Faces relit from the side show little but a bright nose, so that a lamp or a glint in the dark comes
to pass for one. And most symmetric things in the training data are faces.
"""

import cv2
import numpy as np

from facecue_train.tiles import FACE, SIDE


def _glints(tile: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    lights = np.zeros((SIDE, SIDE), np.float32)
    for spread in [0.15, *[0.5] * rng.integers(5)]:
        centre = (SIDE / 2 + FACE * rng.normal(0, spread, 2)).astype(int).tolist()
        axes, level = rng.integers(1, 5, 2).tolist(), rng.uniform(30, 400)
        cv2.ellipse(lights, centre, axes, rng.uniform(0, 180), 0, 360, level, -1)
    glow = cv2.GaussianBlur(lights, (0, 0), rng.uniform(0.5, 1.8))
    return (tile - rng.uniform(0, 150)).clip(0) * np.exp(rng.uniform(-3.5, -0.5)) + glow


def _symmetric(tile: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    axis = SIDE // 2 if rng.random() < 0.5 else rng.integers(SIDE // 2, SIDE)
    half = tile[:, axis - SIDE // 2 : axis]
    return np.hstack([half, half[:, ::-1]]) * rng.uniform(0.8, 1) + tile * rng.uniform(0, 0.2)


def make_decoys(backgrounds: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Tiles made from `backgrounds`, half of each kind."""
    tiles, kinds = np.empty((count, SIDE, SIDE), np.uint8), (_glints, _symmetric)
    for number, row in enumerate(rng.integers(len(backgrounds), size=count)):
        tiles[number] = kinds[number % len(kinds)](backgrounds[row], rng).clip(0, 255)
    return tiles
