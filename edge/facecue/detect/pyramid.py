"""The grey image at every octave, and resampling from it: pyramid levels and crops alike."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from facecue.detect.cpu import REGISTER_BYTES
from facecue.detect.grey import convert_row
from facecue.detect.jit import inner, kernel
from facecue.detect.lookups import lookup
from facecue.detect.simd import (
    astype,
    average,
    every,
    full,
    join,
    load,
    maximum,
    minimum,
    store,
    view,
)
from facecue.detect.workers import ALONE, Workers

PAIRS = 2 * REGISTER_BYTES
STRIP = 32
"""`resample` writes rows in whole strips of this many pixels."""

_BAND_PIXELS, _BANDED_OCTAVES = 320_000, 3
_COLUMNS = np.arange(STRIP, dtype=np.int32)


@dataclass(frozen=True, slots=True)
class Pyramid:
    """An image halved again and again, down to one pixel, after `brighten`.

    Attributes:
        pixels: All octaves, flat. Rows are padded so that a vector may overrun them.
        octaves: Rows of start, pitch, width, height.
    """

    pixels: np.ndarray
    octaves: np.ndarray

    @classmethod
    def of(
        cls, image: np.ndarray, workers: Workers = ALONE, room: np.ndarray | None = None
    ) -> "Pyramid":
        """Build from a uint8 grey, BGR or BGRA image that has at least one pixel.

        It is built in the bytes of `room`, if they are enough.
        """
        height, width = image.shape[:2]
        octaves, length = _layout(width, height)
        pixels = np.empty(length, np.uint8) if room is None or len(room) < length else room
        if width * height <= _BAND_PIXELS:
            _build(_flat(image), pixels, octaves, 0, len(octaves), 0, height)
            return cls(pixels, octaves)

        # Band by band, so that a large image passes through the cache once.
        bands = math.ceil(width * height / _BAND_PIXELS / workers.count) * workers.count
        rows = math.ceil(height / bands / 2**_BANDED_OCTAVES) << _BANDED_OCTAVES

        def fill(top: int) -> None:
            band = image[top : top + rows]
            _build(_flat(band), pixels, octaves, 0, _BANDED_OCTAVES + 1, top, top + len(band))

        workers.map(fill, range(0, height, rows))
        _build(_flat(image[:0]), pixels, octaves, _BANDED_OCTAVES + 1, len(octaves), 0, height)
        return cls(pixels, octaves)

    def crops(self, squares: np.ndarray, side: int, face_side: float) -> np.ndarray:
        """Cut uint8 (n, side, side) crops in which each square is `face_side` pixels across.

        `squares` are float32 rows of centre x, centre y, size. The image's edge is repeated.
        """
        flat = np.empty(len(squares) * side * side + STRIP, np.uint8)
        _crop(self.pixels, self.octaves, squares, side, float(face_side), flat)
        return flat[:-STRIP].reshape(-1, side, side)


def middle_crops(patches: np.ndarray, size: float, side: int, face_side: float) -> np.ndarray:
    """What `Pyramid.crops` cuts for a square of `size` in the middle of each grey patch."""
    count, height, width = patches.shape
    octaves, length = _layout(width, height)
    flat = np.empty(count * side * side + STRIP, np.uint8)
    _crop_each(_flat(patches), np.empty(length, np.uint8), octaves, size / face_side, side, flat)
    return flat[:-STRIP].reshape(-1, side, side)


def _flat(image: np.ndarray) -> np.ndarray:
    """Contiguous and read-only whatever it was, so that one compiled kernel takes any image."""
    flat = image.ravel()
    flat.setflags(write=False)
    return flat


@lru_cache(maxsize=16)
def _layout(width: int, height: int) -> tuple[np.ndarray, int]:
    octaves, start = [], 0
    for _ in range((max(width, height) - 1).bit_length() + 1):
        pitch = -(-(width + 1) // PAIRS) * PAIRS
        octaves.append((start, pitch, width, height))
        start += pitch * height
        width, height = (width + 1) // 2, (height + 1) // 2
    return np.array(octaves), start + 16


@kernel
def _build(
    band: np.ndarray,
    pixels: np.ndarray,
    octaves: np.ndarray,
    first: int,
    end: int,
    top: int,
    bottom: int,
) -> None:
    """Make octaves `first` to `end` of the image's rows `top` to `bottom`, which `band` holds."""
    if first == 0:
        length, width = len(band) // (bottom - top), octaves[0, 2]
        for row in range(top, bottom):
            convert_row(
                band, (row - top) * length, width, length // width, pixels, row * octaves[0, 1]
            )
    for octave in range(max(first, 1), end):
        start, pitch = octaves[octave - 1, 0], octaves[octave - 1, 1]
        width, height = octaves[octave - 1, 2], octaves[octave - 1, 3]
        for row in range(top >> octave, ((bottom - 1) >> octave) + 1):
            upper = start + 2 * row * pitch
            lower = upper + (pitch if 2 * row + 1 < height else 0)
            pixels[upper + width] = pixels[upper + width - 1]
            pixels[lower + width] = pixels[lower + width - 1]
            out = octaves[octave, 0] + row * octaves[octave, 1]
            for x in range(0, width, PAIRS):
                # One average rounds up and the other down, so that octaves do not drift.
                both = average(load(pixels, upper + x, PAIRS), load(pixels, lower + x, PAIRS)) ^ 255
                store(pixels, out + x // 2, average(every(both, 2, 0), every(both, 2, 1)) ^ 255)


@inner
def _sources(pixels, row, a, b, c, d):  # type: ignore[no-untyped-def]
    first = join(load(pixels, row + a, 16), load(pixels, row + b, 16))
    return join(first, join(load(pixels, row + c, 16), load(pixels, row + d, 16)))


@kernel
def resample(
    pixels: np.ndarray,
    octaves: np.ndarray,
    left: float,
    top: float,
    step: float,
    width: int,
    height: int,
    out: np.ndarray,
    out_start: int,
) -> None:
    """Write `height` rows of `width` bilinear samples, `step` image pixels apart, to `out`.

    The octave is the one where samples are under two pixels apart. Eight of them then lie
    within 16 bytes, so that one byte shuffle gathers them. Positions are kept to 1/16 pixel.
    Strips run right to left, so that each mends what the one before spilt into the next row.
    """
    octave = 0
    while step >= 2 and octave + 1 < len(octaves):
        octave, left, top, step = octave + 1, left / 2, top / 2, step / 2
    start, pitch = octaves[octave, 0], octaves[octave, 1]
    last_x, last_y = (octaves[octave, 2] - 1) << 4, (octaves[octave, 3] - 1) << 4
    fine_step = int(min(step, 2.0) * 2**24)
    fine_x = int((left + step / 2 - 0.5) * 2**24) + 2**19
    fine_y = int((top + step / 2 - 0.5) * 2**24) + 2**19
    for column in range((width - 1) // STRIP * STRIP, -1, -STRIP):
        at = fine_x + column * fine_step
        a = min(max(at >> 20, 0), last_x) >> 4
        b = min(max((at + 8 * fine_step) >> 20, 0), last_x) >> 4
        c = min(max((at + 16 * fine_step) >> 20, 0), last_x) >> 4
        d = min(max((at + 24 * fine_step) >> 20, 0), last_x) >> 4
        x = ((load(_COLUMNS, 0, STRIP) * fine_step + (at & 0xFFFFF)) >> 20) + (at >> 20)
        x = minimum(maximum(x, 0), last_x)
        firsts = join(
            join(full(8, np.int32(a)), full(8, np.int32(b))),
            join(full(8, np.int32(c)), full(8, np.int32(d))),
        )
        # A high byte of 128 looks up zero, which widens each pixel to 16 bits for nothing.
        near = astype((x >> 4) - firsts, np.uint16) + 0x8000
        far = view(minimum(near + 1, 0x800F), np.uint8)
        near_bytes = view(near, np.uint8)
        far_weight = astype(x - ((x >> 4) << 4), np.uint16)
        near_weight = (far_weight ^ 15) + 1
        for row in range(height):
            y = min(max((fine_y + row * fine_step) >> 20, 0), last_y)
            upper = _sources(pixels, start + (y >> 4) * pitch, a, b, c, d)
            lower = _sources(pixels, start + ((y + 15) >> 4) * pitch, a, b, c, d)
            above = view(lookup(upper, near_bytes), np.uint16) * near_weight
            above = above + view(lookup(upper, far), np.uint16) * far_weight
            below = view(lookup(lower, near_bytes), np.uint16) * near_weight
            below = below + view(lookup(lower, far), np.uint16) * far_weight
            mixed = above * (16 - (y & 15)) + below * (y & 15) + 128
            store(out, out_start + row * width + column, astype(mixed >> 8, np.uint8))


@kernel
def _crop(
    pixels: np.ndarray,
    octaves: np.ndarray,
    squares: np.ndarray,
    side: int,
    face_side: float,
    out: np.ndarray,
) -> None:
    for n in range(len(squares)):
        step = squares[n, 2] / face_side
        left, top = squares[n, 0] - step * side / 2, squares[n, 1] - step * side / 2
        resample(pixels, octaves, left, top, step, side, side, out, n * side * side)


@kernel
def _crop_each(
    patches: np.ndarray,
    pixels: np.ndarray,
    octaves: np.ndarray,
    step: float,
    side: int,
    out: np.ndarray,
) -> None:
    width, height, zero = octaves[0, 2], octaves[0, 3], np.int64(0)
    left, top = (width - step * side) / 2, (height - step * side) / 2
    end = np.int64(1)  # Only the octaves that `resample` reaches are built.
    while step >= 1 << end and end < len(octaves):
        end += 1
    for n in range(len(patches) // (width * height)):
        _build(
            patches[n * width * height : (n + 1) * width * height],
            pixels,
            octaves,
            zero,
            end,
            zero,
            height,
        )
        resample(pixels, octaves, left, top, step, side, side, out, n * side * side)
