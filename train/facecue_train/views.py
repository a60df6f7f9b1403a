"""Views of tiles as other cameras might have seen them: moved, turned, relit, blurred, noisy."""

from dataclasses import dataclass

import numba
import numpy as np

from facecue.detect.pyramid import Pyramid
from facecue_train.tiles import FACE, SIDE

_NOISE = np.random.default_rng(0).standard_normal(1 << 16).astype(np.float32)


@dataclass(frozen=True)
class Jitter:
    """How far the square that is looked at strays from the tile's own."""

    shift: float  # At most, as a share of the size.
    log_scale: float  # At most.
    bell: bool = False  # Small errors are likelier than large ones.
    harshness: float = 1.0  # Scales the chance of each degradation.


STILL = Jitter(0.02, 0.02, harshness=0.0)


def render(
    tiles: np.ndarray,
    rows: np.ndarray,
    shapes: np.ndarray | None,
    side: int,
    face_side: float,
    jitter: Jitter,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return one random crop of each of `tiles[rows]`, as the runtime would have cut it.

    Args:
        shapes: The faces' shapes (see `Faces`), or None if the tiles are not faces.

    Returns:
        uint8 (n, side, side) crops, and (n, 14) rows of where the face lies in each,
        as a descriptor's geometry outputs should say.
    """
    n = len(rows)
    spread = rng.triangular(-1, 0, 1, (n, 3)) if jitter.bell else rng.uniform(-1, 1, (n, 3))
    shift, scale = spread[:, :2] * jitter.shift, np.exp(spread[:, 2] * jitter.log_scale)
    angle = np.radians(rng.normal(0, np.where(rng.random(n) < 0.2 * jitter.harshness, 20, 6)))
    # Some cameras, and callers of `classify`, squash a face.
    stretch = np.exp(rng.normal(0, np.where(rng.random(n) < 0.15 * jitter.harshness, 0.11, 0.035)))
    mirror = rng.choice([-1, 1], n)
    cos, sin = np.cos(angle), np.sin(angle)
    # From the face's frame to the view's, both in units of their own size.
    forward = np.array(
        [[cos * mirror / stretch, -sin * stretch], [sin * mirror / stretch, cos * stretch]]
    )
    forward = forward.transpose(2, 0, 1) * scale[:, None, None]

    own = np.full((n, 11), np.nan, np.float32) if shapes is None else shapes[rows]
    points = own[:, 1:].reshape(n, 5, 2)
    moved = points @ forward.transpose(0, 2, 1) + shift[:, None]
    moved[mirror < 0] = moved[mirror < 0][:, [1, 0, 2, 4, 3]]
    aspect = (own[:, 0] + 2 * np.log(stretch)) * np.cos(2 * angle)
    geometry = np.column_stack([shift, np.log(scale), aspect, moved.reshape(n, 10)])

    sheet = np.empty((n, side, side), np.uint8)
    noses = np.ascontiguousarray(points[:, 2])
    if shapes is None:  # Or a lit nose would mark a face, and a lamp in the dark pass for one.
        noses[:] = rng.normal((0, 0.06), (0.12, 0.06), (n, 2))
    seed, backward = int(rng.integers(2**31)), np.linalg.inv(forward)
    _paint(
        tiles, rows, backward, shift, noses, float(face_side), jitter.harshness, seed, _NOISE, sheet
    )
    squares = np.column_stack([np.full(n, 0.5), np.arange(n) + 0.5, np.ones(n)]) * side
    crops = Pyramid.of(sheet.reshape(-1, side)).crops(squares.astype(np.float32), side, side)
    return crops, geometry.astype(np.float32)


_compiled = numba.njit(
    nogil=True, cache=True, fastmath={"contract", "reassoc", "arcp", "afn"}, error_model="numpy"
)


@_compiled
def _chance(probability: float) -> bool:
    return np.random.random() < probability


@_compiled
def _sample(
    tile: np.ndarray, x: np.ndarray, y: np.ndarray, dx: float, dy: float, out: np.ndarray
) -> None:
    """Add bilinear samples at face coordinates (x, y), moved by (dx, dy) tile pixels, to `out`."""
    zero, last, one = np.float32(0), np.float32(SIDE - 1.001), np.uint32(1)
    left, top = np.float32(SIDE / 2 - 0.5 + dx), np.float32(SIDE / 2 - 0.5 + dy)
    for i in range(len(out)):
        u = min(max(x[i] * np.float32(FACE) + left, zero), last)
        v = min(max(y[i] * np.float32(FACE) + top, zero), last)
        column, row = np.uint32(u), np.uint32(v)
        u, v = u - np.float32(column), v - np.float32(row)
        a, b = np.float32(tile[row, column]), np.float32(tile[row, column + one])
        c, d = np.float32(tile[row + one, column]), np.float32(tile[row + one, column + one])
        upper, lower = a + (b - a) * u, c + (d - c) * u
        out[i] += upper + (lower - upper) * v


@_compiled
def _blur(tile: np.ndarray, x: np.ndarray, y: np.ndarray, radius: float, out: np.ndarray) -> None:
    """Add four samples, from around a circle."""
    angle = np.random.uniform(0, np.pi)
    dx, dy = radius * np.cos(angle), radius * np.sin(angle)
    for ox, oy in (dx, dy), (-dx, -dy), (dy, -dx), (-dy, dx):
        _sample(tile, x, y, ox, oy, out)


@_compiled
def _relight(x: np.ndarray, y: np.ndarray, nose: np.ndarray, grey: np.ndarray) -> None:
    """Light a head-shaped solid from a random side, over a little ambient light."""
    turn, tilt = np.random.uniform(-1.9, 1.9), np.random.uniform(-1.0, 1.0)
    light_x, light_y = np.sin(turn) * np.cos(tilt), np.sin(tilt)
    light_z = np.cos(turn) * np.cos(tilt)
    ambient, behind = np.exp(np.random.uniform(-3.5, -0.7)), np.random.uniform(0.1, 1.0)
    has_nose = not np.isnan(nose[0])
    for i in range(len(grey)):
        nx, ny = x[i] / 0.52, (y[i] + 0.08) / 0.78
        inside = 1 - nx * nx - ny * ny
        nz = np.sqrt(max(inside, 0.02))
        ny *= 0.6
        if has_nose:
            u, v = (x[i] - nose[0]) / 0.13, y[i] - nose[1] + 0.02
            v /= 0.1 if v > 0 else 0.3
            ridge = 2.5 * max(1 - u * u - v * v, 0.0)
            nx, ny = nx + ridge * u, ny + ridge * v * (0.8 if v > 0 else 0.2)
            w, z = (abs(x[i] - nose[0] / 2) - 0.21) / 0.2, (y[i] - nose[1] + 0.24) / 0.16
            sockets = max(1 - w * w - z * z, 0.0)
            ny -= 7 * sockets * (y[i] - nose[1] + 0.24)
        lit = (nx * light_x + ny * light_y + nz * light_z) / np.sqrt(nx * nx + ny * ny + nz * nz)
        share = min(max(inside * 3 + 1, 0.0), 1.0)
        grey[i] *= share * (ambient + 1.2 * max(lit, 0.0)) + (1 - share) * behind


@_compiled
def _shade(x: np.ndarray, y: np.ndarray, grey: np.ndarray) -> None:
    """Cast a soft shadow over one side."""
    angle, sharpness = np.random.uniform(0, 2 * np.pi), np.random.uniform(0.7, 5)
    dx, dy = np.cos(angle) * sharpness, np.sin(angle) * sharpness
    start, dark = np.random.uniform(0.1, 0.9), np.exp(np.random.uniform(-2.5, -0.3))
    for i in range(len(grey)):
        grey[i] *= dark + (1 - dark) * min(max(x[i] * dx + y[i] * dy + start, 0.0), 1.0)


@_compiled
def _cover(tile: np.ndarray, x: np.ndarray, y: np.ndarray, grey: np.ndarray) -> None:
    """Hide part of the face behind an ellipse that shows a corner of some other tile."""
    angle, away = np.random.uniform(0, 2 * np.pi), np.random.uniform(0.3, 0.7)
    cx, cy = np.cos(angle) * away, np.sin(angle) * away
    rx, ry = np.random.uniform(0.15, 0.5), np.random.uniform(0.15, 0.5)
    for i in range(len(grey)):
        u, v = (x[i] - cx) / rx, (y[i] - cy) / ry
        if u * u + v * v < 1:
            grey[i] = tile[SIDE - 10 + int(v * 9), 10 + int(u * 9)]


@_compiled
def _paint(
    tiles: np.ndarray,
    rows: np.ndarray,
    backward: np.ndarray,
    shifts: np.ndarray,
    noses: np.ndarray,
    face_side: float,
    harshness: float,
    seed: int,
    noise: np.ndarray,
    out: np.ndarray,
) -> None:
    np.random.seed(seed)
    side = out.shape[1]
    x, y, grey = np.empty((3, side * side), np.float32)
    for n in range(len(rows)):
        # The image's edge, which the runtime repeats: on one side, or on all in a tight portrait.
        edges = np.full(4, 9.0)
        if _chance(0.07 * harshness):
            edges[np.random.randint(4)] = np.random.uniform(0.15, 0.6)
        elif _chance(0.03 * harshness):
            edges[:] = np.random.uniform(0.36, 0.6) + np.random.uniform(0, 0.12, 4)
        m = backward[n]
        for row in range(side):
            v = min(max((row + 0.5 - side / 2) / face_side - shifts[n, 1], -edges[0]), edges[1])
            for column in range(side):
                u = (column + 0.5 - side / 2) / face_side - shifts[n, 0]
                u = min(max(u, -edges[2]), edges[3])
                x[row * side + column] = m[0, 0] * u + m[0, 1] * v
                y[row * side + column] = m[1, 0] * u + m[1, 1] * v

        grey[:] = 0
        if _chance(0.14 * harshness):
            radius = np.random.uniform(0.9, 3.2)
            _blur(tiles[rows[n]], x, y, radius, grey)
            _blur(tiles[rows[n]], x, y, radius / 2, grey)
            grey *= np.float32(0.125)
        elif _chance(0.6 * (FACE / face_side - 1)):  # Else as sharp as the tile allows.
            _blur(tiles[rows[n]], x, y, 0.35 * FACE / face_side, grey)
            grey *= np.float32(0.25)
        else:
            _sample(tiles[rows[n]], x, y, 0.0, 0.0, grey)

        if _chance(0.1 * harshness):
            _cover(tiles[rows[np.random.randint(len(rows))]], x, y, grey)
        if _chance(0.13 * harshness):
            _relight(x, y, noses[n], grey)
        elif _chance(0.12 * harshness):
            _shade(x, y, grey)
        dark, hazy = _chance(0.15 * harshness), _chance(0.12 * harshness)
        gain = np.exp(np.random.uniform(-2.6, -0.5) if dark else np.random.normal(0, 0.2))
        haze = np.random.uniform(0.1, 0.6) if hazy else 0.0
        black = haze * np.random.uniform(60, 255) - np.random.uniform(0, 25) * _chance(0.2)
        bend = np.random.uniform(-0.7, 0.7) / 255
        grain = np.random.uniform(0, 2.0 if dark else 6.0) * _chance(0.3 * harshness)
        start, flat = np.random.randint(len(noise) - len(grey)), out[n].reshape(-1)
        for i in range(len(grey)):
            level = grey[i] + bend * grey[i] * max(255 - grey[i], 0)
            level = (level * (1 - haze) + black) * gain + grain * noise[start + i]
            flat[i] = min(max(level + 0.5, 0), 255)
