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
from facecue.detect.lookups import lookup, nibble
from facecue.detect.pyramid import Pyramid, resample
from facecue.detect.simd import (
    aligned,
    any_of,
    full,
    interleave,
    item,
    load,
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
_PAIRS, _WORDS = LANES // 2, LANES // 4
_BATCH = 4  # So many blocks share each fern's offsets and thresholds.
_LEAF_BIAS = 128  # Makes the leaves unsigned.
_REJECTED = -2 * MAX_CASCADE_SCORE - 1
_LANE_NUMBERS = np.arange(LANES, dtype=np.int16)


class _Scratch(threading.local):
    """One thread's working memory."""

    def __init__(self) -> None:
        self.level = np.zeros((2 * TILE_ROWS + WINDOW + 1) * 2 * PITCH, np.uint8)
        self.planes = aligned((TILE_ROWS + GRID + 2) * ROW, np.uint8)
        self.blocks = np.zeros(_TILE_WINDOWS // LANES + _BATCH, np.int64)
        self.scores = np.zeros(_TILE_WINDOWS + _BATCH * LANES, np.int16)
        self.found = np.zeros((2 * _TILE_WINDOWS, 4), np.float32)


_scratch = _Scratch()


class Scanner:
    """Runs a cascade over tiles."""

    def __init__(self, cascade: Cascade) -> None:
        self._tables = (
            FEATURE_OFFSETS[cascade.features],
            # Repeated to fill a word, which every processor can broadcast as it loads.
            cascade.thresholds.astype(np.uint32) * np.uint32(0x01010101),
            (cascade.leaves.astype(int) + _LEAF_BIAS).astype(np.uint8),
            cascade.stage_ends,
            cascade.stage_floors,
        )

    def scan(self, pyramid: Pyramid, tiles: np.ndarray, workers: Workers = ALONE) -> np.ndarray:
        """Return the surviving windows: float32 rows of centre x, centre y, size, score.

        The score is what the window has to spare over the last stage's floor.
        """
        if workers.count == 1 or len(tiles) < 2:
            return self._scan(pyramid, tiles)
        # Small tiles join into runs. The smallest come last, so the threads finish together.
        runs, work, start = [], 0.0, 0
        for end, (_, _, _, columns, rows) in enumerate(tiles.tolist(), 1):
            work += (columns + WINDOW) * (rows + GRID)
            if work >= _TILE_WINDOWS / 2 or end == len(tiles):
                runs.append(tiles[start:end])
                work, start = 0.0, end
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
def _test(planes, offsets, thresholds, test, block):  # type: ignore[no-untyped-def]
    one = load(planes, block + item(offsets, 2 * test), LANES)
    other = load(planes, block + item(offsets, 2 * test + 1), LANES)
    return one > saturating_add(other, view(full(_WORDS, item(thresholds, test)), np.uint8))


@inner
def _add_fern(planes, offsets, thresholds, leaves, fern, block, sums):  # type: ignore[no-untyped-def]
    """Widening each byte would cost more than adding them in pairs, and the odd ones again."""
    leaf = nibble(
        _test(planes, offsets, thresholds, 4 * fern, block),
        _test(planes, offsets, thresholds, 4 * fern + 1, block),
        _test(planes, offsets, thresholds, 4 * fern + 2, block),
        _test(planes, offsets, thresholds, 4 * fern + 3, block),
    )
    pairs = view(lookup(load(leaves, 16 * fern, 16), leaf), np.uint16)
    return sums[0] + pairs, sums[1] + (pairs >> 8)


@inner
def _settle(blocks, scores, n, kept, sums, ferns, floor):  # type: ignore[no-untyped-def]
    """Move block `n` and its new scores after the `kept` ones; return how many are kept then."""
    pairs, odd = sums
    gain = view(interleave(pairs - (odd << 8), odd), np.int16) - _LEAF_BIAS * ferns
    score = load(scores, n * LANES, LANES) + gain
    store(scores, kept * LANES, where(score > floor, score, full(LANES, np.int16(_REJECTED))))
    blocks[np.uint64(kept)] = item(blocks, n)
    return kept + any_of(score > floor)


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
    for spare in range(count, count + _BATCH - 1):
        blocks[spare] = 0
        store(scores, spare * LANES, full(LANES, np.int16(_REJECTED)))
    kept, ferns, zero = 0, end - first, full(_PAIRS, np.uint16(0))
    for n in range(0, count, _BATCH):
        a, b, c, d = item(blocks, n), item(blocks, n + 1), item(blocks, n + 2), item(blocks, n + 3)
        at_a = at_b = at_c = at_d = zero, zero
        for fern in range(first, end):
            at_a = _add_fern(planes, offsets, thresholds, leaves, fern, a, at_a)
            at_b = _add_fern(planes, offsets, thresholds, leaves, fern, b, at_b)
            at_c = _add_fern(planes, offsets, thresholds, leaves, fern, c, at_c)
            at_d = _add_fern(planes, offsets, thresholds, leaves, fern, d, at_d)
        kept = _settle(blocks, scores, n, kept, at_a, ferns, floor)
        kept = _settle(blocks, scores, n + 1, kept, at_b, ferns, floor)
        kept = _settle(blocks, scores, n + 2, kept, at_c, ferns, floor)
        kept = _settle(blocks, scores, n + 3, kept, at_d, ferns, floor)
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
