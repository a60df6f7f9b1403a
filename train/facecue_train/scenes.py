"""Fresh background from the same scenes: mirrored, turned, rescaled and darkened."""

import cv2
import numpy as np

from facecue_train.boxes import overlaps
from facecue_train.corpus import Scene

MATCH = 0.35
"""A square that overlaps a face by this much has found it."""

_GRAIN = np.random.default_rng(0).normal(0, 1, (1400, 1400)).astype(np.float32)
_LEVELS = np.linspace(0, 1, 256)


def _blotches(rng: np.random.Generator) -> Scene:
    """Smooth noise, as of foliage or clouds: chance puts two eyes and a mouth in it."""
    coarse = rng.normal(128, rng.uniform(10, 70), (rng.integers(20, 90),) * 2)
    pixels = cv2.resize(coarse, (256, 256), interpolation=cv2.INTER_CUBIC)
    nothing = np.empty((0, 3), np.float32)
    return Scene(pixels.clip(0, 255).astype(np.uint8), nothing, nothing)


def vary(
    scene: Scene, rng: np.random.Generator, darken: float = 0.15, upright: bool = False
) -> Scene:
    """A random variant of the scene; dim and noisy with the probability `darken`.

    Unless it must be `upright` and natural, it may lie on its side, be a negative or be noise.
    """
    if not upright and rng.random() < 0.04:
        scene = _blotches(rng)
    pixels, (height, width) = scene.pixels, scene.pixels.shape
    tilt, quarters = rng.normal(0, 6 if upright else 12), 0 if upright else rng.integers(1, 4)
    angle = rng.choice(np.array([0, tilt, 90 * quarters]), p=[0.35, 0.5, 0.15])
    stretch = np.exp(rng.normal(0, 0.1)) if angle else 1.0
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    turn = np.array([[cos, -sin], [sin, cos]]) * [rng.choice([-1, 1]) * stretch, 1 / stretch]
    size = np.array([height, width] if abs(sin) > 0.99 else [width, height])
    move = size / 2 - turn @ [width / 2, height / 2]
    matrix = np.column_stack([turn, move + turn @ [0.5, 0.5] - 0.5])
    pixels = cv2.warpAffine(pixels, matrix, size.tolist(), borderMode=cv2.BORDER_REPLICATE)

    dark = rng.random() < darken
    gain = np.exp(rng.uniform(-2.4, -0.5) if dark else rng.normal(0, 0.12))
    curve = 255 * gain * _LEVELS ** np.exp(rng.normal(0, 0.2))
    if not upright and rng.random() < 0.06:
        curve = curve[::-1]
    pixels = cv2.LUT(pixels, curve.round().clip(0, 255).astype(np.uint8))
    if rng.random() < (0.6 if dark else darken):
        top, left = rng.integers(0, len(_GRAIN) - size[::-1])
        grain = _GRAIN[top : top + size[1], left : left + size[0]]
        pixels = cv2.addWeighted(
            pixels, 1, grain, rng.uniform(0.5, 3 if dark else 8), 0, dtype=cv2.CV_8U
        )

    def moved(squares: np.ndarray) -> np.ndarray:
        return np.column_stack([squares[:, :2] @ turn.T + move, squares[:, 2]]).astype(np.float32)

    return Scene(pixels, moved(scene.faces), moved(scene.ignored))


def is_background(scene: Scene, squares: np.ndarray) -> np.ndarray:
    """Which squares are clearly no face. A small part of a large face is none."""
    off_faces = overlaps(squares, scene.faces).max(axis=1, initial=0) <= 0.2
    return off_faces & (overlaps(squares, scene.ignored).max(axis=1, initial=0) <= 0.08)
