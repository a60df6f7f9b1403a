"""Drawn look-alikes, as on shirts, signs and toys: skulls, smileys and stencils.

The scenes hold almost none, yet they have a face's layout, and homes are full of them.
"""

import cv2
import numpy as np

from facecue_train.corpus import Faces
from facecue_train.tiles import FACE, SIDE

_ZOOM = 3  # Drawn large, and then shrunk.


def _outline(rng: np.random.Generator) -> np.ndarray:
    """One figure as a mask of ink, with the face's square in the middle."""
    ink = np.zeros((SIDE * _ZOOM, SIDE * _ZOOM), np.uint8)
    between = rng.uniform

    def blob(
        x: float,
        y: float,
        rx: float,
        ry: float,
        level: int,
        turn: float = 0,
        arc: tuple[int, int] = (0, 360),
        pen: int = -1,
    ) -> None:
        for side in (-1, 1) if x else (1,):
            centre = [round((SIDE / 2 + FACE * n) * _ZOOM) for n in (side * x, y)]
            axes = [round(FACE * _ZOOM * n) for n in (rx, ry)]
            cv2.ellipse(ink, centre, axes, side * turn, *arc, level, pen)

    width, is_skull = between(0.36, 0.6), rng.random() < 0.7
    if is_skull:
        blob(0, between(-0.25, -0.1), width, between(0.38, 0.55), 255)
        blob(width * 0.6, between(0.05, 0.2), width * 0.4, between(0.05, 0.14), 255)
        teeth, length = rng.integers(2, 5), between(0.12, 0.45)
        if rng.random() < 0.5:
            blob(0, 0.3, width * between(0.5, 1.0), between(0.2, 0.35), 255)
        for tooth in range(teeth):
            pitch = width * 0.55 / teeth
            blob((tooth + 0.5) * pitch, 0.3 + length / 3, pitch * 0.5, length, 255)
            blob(tooth * pitch, 0.35 + length / 3, pitch * 0.12, length, 0)
        blob(between(0, 0.04), between(0.08, 0.2), between(0.02, 0.07), between(0.05, 0.12), 0, -20)
    else:
        blob(0, 0, width, between(0.45, 0.62), 255)
        arc = (0, 360) if rng.random() < 0.3 else (10, 170)
        blob(
            0,
            between(0.1, 0.3),
            between(0.1, 0.3),
            between(0.03, 0.2),
            0,
            0,
            arc,
            rng.choice([-1, 3, 6]).item(),
        )
    eyes = between(0.1, 0.2, 2) * (1, 0.8) if is_skull else between(0.04, 0.13, 2)
    blob(width * between(0.38, 0.52), between(-0.2, 0), eyes[0], eyes[1], 0, between(-40, 15))
    return ink


def _stencil(face: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A photographed face in two tones, cut out of its surroundings."""
    middle = SIDE * _ZOOM // 2
    large = cv2.resize(face, None, fx=_ZOOM, fy=_ZOOM, interpolation=cv2.INTER_CUBIC).astype(
        np.float32
    )
    detail = large - 0.8 * cv2.blur(large, (45, 45))
    axes = (FACE * _ZOOM * rng.uniform((0.38, 0.48), (0.55, 0.7))).astype(int).tolist()
    oval = cv2.ellipse(np.zeros(large.shape, np.uint8), (middle, middle), axes, 0, 0, 360, 255, -1)
    return oval * (detail > np.quantile(detail[oval > 0], rng.uniform(0.2, 0.45)))


def _noise(cells: int, rng: np.random.Generator) -> np.ndarray:
    coarse = rng.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def draw_tiles(
    faces: Faces, backgrounds: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Tiles of figures printed, worn and creased, on plain cloth or on one of `backgrounds`."""
    tiles, grid = np.empty((count, SIDE, SIDE), np.uint8), np.indices((SIDE, SIDE), np.float32)
    for tile, row in zip(tiles, faces.draw(count, rng), strict=True):
        figure = _stencil(faces.tiles[row], rng) if rng.random() < 0.45 else _outline(rng)
        ink = cv2.resize(figure, (SIDE, SIDE), interpolation=cv2.INTER_AREA) / np.float32(255)
        y, x = (axis + _noise(7, rng) * np.float32(rng.uniform(0, 1.2)) for axis in grid)
        wear = _noise(int(rng.integers(8, 50)), rng) * rng.uniform(0, 0.5) * (rng.random() < 0.6)
        ink = cv2.remap(ink, x, y, cv2.INTER_LINEAR) * (1 - wear.clip(0, 1))
        cloth, paint = rng.uniform(5, 90), rng.uniform(120, 255)
        if rng.random() < 0.15:
            cloth, paint = paint, cloth
        behind = backgrounds[rng.integers(len(backgrounds))] - 128.0
        under = cloth + behind * rng.choice([0.05, 0.15, 0.5])
        tile[:] = ((under + (paint - under) * ink) * (1 + 0.08 * _noise(5, rng))).clip(0, 255)
    return tiles
