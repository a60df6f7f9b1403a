"""The boosted cascade: discards almost every window of every pyramid level (Meynet 1, 3).

Its trees are ferns: all nodes of a depth share one test, so four tests give a leaf's number and
one byte shuffle reads that leaf for a whole register of windows. Nothing branches on a window.
Instead, after each stage, blocks of windows that have all been rejected leave the list.
"""

import threading

import numpy as np

from facecue.detect.channels import (
    FACE,
    FEATURE_OFFSETS,
    PITCH,
    ROW,
    WINDOW,
    compute_channels,
)
from facecue.detect.cpu import REGISTER_BYTES
from facecue.detect.jit import inner, kernel
from facecue.detect.pyramid import Pyramid, resample
from facecue.detect.simd import (
    astype,
    average,
    full,
    item,
    join,
    largest,
    load,
    lookup,
    saturating_add,
    store,
    view,
    where,
)
from facecue.detect.windows import TILE_COLUMNS, TILE_ROWS
from facecue.detect.workers import ALONE, Workers
from facecue.model.parts import GRID, MAX_CASCADE_SCORE, Cascade

LANES = min(REGISTER_BYTES, 32)  # Wider blocks would too seldom be rejected whole.
_TILE_WINDOWS = TILE_COLUMNS * TILE_ROWS
_BATCH = 4 * LANES  # Four blocks share each fern's offsets and thresholds.
_REJECTED = -2 * MAX_CASCADE_SCORE - 1
_LANE_NUMBERS = np.arange(LANES, dtype=np.int16)


class _Scratch(threading.local):
    """One thread's working memory."""

    def __init__(self) -> None:
        self.level = np.zeros((2 * TILE_ROWS + WINDOW + 1) * 2 * PITCH, np.uint8)
        planes = np.zeros((TILE_ROWS + GRID + 2) * ROW + 64, np.uint8)
        self.planes = planes[-planes.ctypes.data % 64 :]
        self.blocks = np.zeros(_TILE_WINDOWS // LANES + 4, np.int64)
        self.scores = np.zeros(_TILE_WINDOWS + _BATCH, np.int16)
        self.found = np.zeros((2 * _TILE_WINDOWS, 4), np.float32)


_scratch = _Scratch()


class Scanner:
    """Runs a cascade over tiles."""

    def __init__(self, cascade: Cascade) -> None:
        self._tables = (
            FEATURE_OFFSETS[cascade.features],
            # Repeated to fill a word, which every processor can broadcast as it loads.
            cascade.thresholds.astype(np.uint32) * np.uint32(0x01010101),
            cascade.leaves,
            cascade.stage_ends,
            cascade.stage_floors,
        )

    def scan(self, pyramid: Pyramid, tiles: np.ndarray, workers: Workers = ALONE) -> np.ndarray:
        """Return the surviving windows: float32 rows of centre x, centre y, size, score.

        The score is what the window has to spare over the last stage's floor.
        """
        if workers.count == 1 or len(tiles) < 2:
            return self._scan(pyramid, tiles)
        work = (tiles[:, 3] * tiles[:, 4]).cumsum()
        cuts = np.flatnonzero(np.diff(work // _TILE_WINDOWS)) + 1
        runs = np.split(tiles, cuts)
        return np.concatenate(workers.map(lambda run: self._scan(pyramid, run), runs))

    def _scan(self, pyramid: Pyramid, tiles: np.ndarray) -> np.ndarray:
        s, parts = _scratch, []
        while True:
            done, count = _scan(
                pyramid.pixels, pyramid.octaves, tiles, *self._tables,
                s.level, s.planes, s.blocks, s.scores, s.found,
            )  # fmt: skip
            parts.append(s.found[:count].copy())
            if done == len(tiles):
                return np.concatenate(parts) if len(parts) > 1 else parts[0]
            tiles = tiles[done:]


@inner
def _gather(planes, offset, a, b, c, d):  # type: ignore[no-untyped-def]
    first = join(load(planes, a + offset, LANES), load(planes, b + offset, LANES))
    return join(first, join(load(planes, c + offset, LANES), load(planes, d + offset, LANES)))


@inner
def _test(planes, offsets, thresholds, test, a, b, c, d, bits):  # type: ignore[no-untyped-def]
    """Shift a test's outcome into `bits` from the top: averaging with 255 or 0 does just that."""
    one = _gather(planes, item(offsets, 2 * test), a, b, c, d)
    other = _gather(planes, item(offsets, 2 * test + 1), a, b, c, d)
    passed = one > saturating_add(other, view(full(LANES, item(thresholds, test)), np.uint8))
    return average(bits, where(passed, full(_BATCH, np.uint8(255)), full(_BATCH, np.uint8(0))))


@kernel
def _run_stage(
    planes: np.ndarray,
    offsets: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    first: int,
    end: int,
    floor: int,
    blocks: np.ndarray,
    scores: np.ndarray,
    count: int,
) -> int:
    """Add ferns `first` to `end` to `count` blocks' scores; keep, and count, those still alive."""
    for spare in range(count, count + 3):
        blocks[spare] = blocks[count - 1]
    kept = 0
    for n in range(0, count, 4):
        a, b, c, d = item(blocks, n), item(blocks, n + 1), item(blocks, n + 2), item(blocks, n + 3)
        score = load(scores, n * LANES, _BATCH)
        for fern in range(first, end):
            leaf = full(_BATCH, np.uint8(0))
            leaf = _test(planes, offsets, thresholds, 4 * fern, a, b, c, d, leaf)
            leaf = _test(planes, offsets, thresholds, 4 * fern + 1, a, b, c, d, leaf)
            leaf = _test(planes, offsets, thresholds, 4 * fern + 2, a, b, c, d, leaf)
            leaf = _test(planes, offsets, thresholds, 4 * fern + 3, a, b, c, d, leaf) >> 4
            score = score + astype(lookup(load(leaves, 16 * fern, 16), leaf), np.int16)
        store(scores, n * LANES, where(score > floor, score, full(_BATCH, np.int16(_REJECTED))))
        for block in range(n, min(n + 4, count)):
            lanes = load(scores, block * LANES, LANES)
            store(scores, kept * LANES, lanes)
            blocks[np.uint64(kept)] = item(blocks, block)
            kept += largest(lanes) > floor
    return kept


@kernel
def _scan(
    pixels: np.ndarray,
    octaves: np.ndarray,
    tiles: np.ndarray,
    offsets: np.ndarray,
    thresholds: np.ndarray,
    leaves: np.ndarray,
    stage_ends: np.ndarray,
    stage_floors: np.ndarray,
    level: np.ndarray,
    planes: np.ndarray,
    blocks: np.ndarray,
    scores: np.ndarray,
    found: np.ndarray,
) -> tuple[int, int]:
    """Search tiles while `found` has room for one more; return the tiles done and the windows."""
    windows = 0
    for tile in range(len(tiles)):
        if windows > len(found) - _TILE_WINDOWS:
            return tile, windows
        x, y, size = tiles[tile, 0], tiles[tile, 1], tiles[tile, 2]
        columns, rows = int(tiles[tile, 3]), int(tiles[tile, 4])
        step = size / FACE
        width, height = 2 * (columns - 1) + WINDOW, 2 * (rows - 1) + WINDOW
        left, top = x - step * WINDOW / 2, y - step * WINDOW / 2
        resample(pixels, octaves, left, top, step, width, height, level, np.int64(0))
        compute_channels(level, columns, rows, planes)

        count = np.int64(0)
        for row in range(rows):
            for column in range(0, columns, LANES):
                outside = load(_LANE_NUMBERS, 0, LANES) > columns - column - 1
                rejected, zero = full(LANES, np.int16(_REJECTED)), full(LANES, np.int16(0))
                store(scores, count * LANES, where(outside, rejected, zero))
                blocks[count] = row * ROW + column
                count += 1
        first = floor = np.int64(0)
        for stage in range(len(stage_ends)):
            end, floor = np.int64(stage_ends[stage]), np.int64(stage_floors[stage])
            if count:
                count = _run_stage(
                    planes, offsets, thresholds, leaves, first, end, floor, blocks, scores, count
                )
            first = end

        for lane in range(count * LANES):
            if item(scores, lane) > floor:
                at = blocks[lane // LANES] + lane % LANES
                found[windows, 0] = x + 2 * step * (at % ROW)
                found[windows, 1] = y + 2 * step * (at // ROW)
                found[windows, 2] = size
                found[windows, 3] = scores[lane] - floor
                windows += 1
    return len(tiles), windows
