"""Turns crops into vectors: equalised pixels as in both papers, or a few learned convolutions."""

import threading

import numpy as np

from facecue.detect.cpu import REGISTER_BYTES
from facecue.detect.jit import kernel
from facecue.detect.multiply import ROWS, multiply_tile
from facecue.detect.simd import astype, full, item, load, store, total
from facecue.model.parts import BLOCK, Descriptor

CONTRAST_FLOOR = 2.0
"""Added in quadrature to a crop's spread, so that a blank crop's noise is not blown up."""

_WIDE = 2 * BLOCK if REGISTER_BYTES == 64 else BLOCK
_BATCH = ROWS  # So many crops fill whole tiles in every layer.


def aligned(count: int) -> np.ndarray:
    """float32 zeros that start on a cache line."""
    floats = np.zeros(count + 16, np.float32)
    start = -floats.ctypes.data % 64 // 4
    return floats[start : start + count]


class Describer:
    """Runs a descriptor on crops."""

    def __init__(self, descriptor: Descriptor) -> None:
        self._learned = bool(descriptor.layers)
        self._local = threading.local()
        self._outputs = len(descriptor.layers[-1].biases) if self._learned else descriptor.side**2
        plan = []
        starts: list[np.ndarray] = []
        weights: list[np.ndarray] = []
        side, source = descriptor.side, 0
        for layer in descriptor.layers:
            reach, _, inputs, outputs = layer.filters.shape
            new_side = (side - reach) // layer.stride + 1
            crop, y, x = np.indices((_BATCH, new_side, new_side)).reshape(3, -1)
            target = source + -(-_BATCH * side * side * inputs // BLOCK) * BLOCK
            first_start, first_weight = sum(map(len, starts)), sum(map(len, weights))
            shape = reach, reach * inputs, side * inputs, outputs
            plan.append((*shape, new_side**2, first_start, first_weight, target))
            starts.append(
                source + ((crop * side + y * layer.stride) * side + x * layer.stride) * inputs
            )
            matrix = np.vstack([layer.biases, layer.filters.reshape(-1, outputs)])
            weights += [matrix[:, at : at + _WIDE].ravel() for at in range(0, outputs, _WIDE)]
            side, source = new_side, target
        if self._learned:
            self._plan, self._starts = np.array(plan), np.concatenate(starts)
            self._weights = aligned(sum(map(len, weights)))
            np.concatenate(weights, out=self._weights)
            self._floats = source + _BATCH * self._outputs

    def describe(self, crops: np.ndarray) -> np.ndarray:
        """float32 rows for uint8 (n, side, side) crops: the vector, then any geometry."""
        out = np.empty((len(crops), self._outputs), np.float32)
        if not self._learned:
            _equalise(crops, np.empty(256, np.int64), out)
            return out
        if (memory := getattr(self._local, "memory", None)) is None:
            memory = self._local.memory = aligned(self._floats)
        _convolve(crops, self._plan, self._starts, self._weights, memory, out)
        return out


@kernel
def _equalise(crops: np.ndarray, ranks: np.ndarray, out: np.ndarray) -> None:
    """Replace each pixel by its rank in its crop, from 0 to 1; equal pixels share the middle."""
    count = out.shape[1]
    for n in range(len(crops)):
        for level in range(256):
            ranks[level] = 0
        for at in range(count):
            ranks[item(crops, n * count + at)] += 1
        below = 0
        for level in range(256):
            ranks[level], below = 2 * below + ranks[level], below + ranks[level]
        for at in range(count):
            out[n, at] = ranks[item(crops, n * count + at)] / (2 * count)


@kernel
def _convolve(
    crops: np.ndarray,
    plan: np.ndarray,
    starts: np.ndarray,
    weights: np.ndarray,
    memory: np.ndarray,
    out: np.ndarray,
) -> None:
    """Each layer is one matrix product over a batch of crops, whose rows lie at `starts`."""
    count = crops.shape[1] * crops.shape[2]
    for first in range(0, len(crops), _BATCH):
        batch = min(_BATCH, len(crops) - first)
        for n in range(batch):
            sums = squares = full(BLOCK, np.float32(0))
            for at in range(0, count, BLOCK):
                levels = astype(load(crops, (first + n) * count + at, BLOCK), np.float32)
                store(memory, n * count + at, levels)
                sums, squares = sums + levels, squares + levels * levels
            mean = np.float64(total(sums)) / count
            variance = max(total(squares) / count - mean * mean, 0.0)
            gain = 1 / np.sqrt(variance + CONTRAST_FLOOR**2)
            for at in range(n * count, (n + 1) * count, BLOCK):
                store(memory, at, (load(memory, at, BLOCK) - mean) * gain)

        for layer in range(len(plan)):
            outputs, target = plan[layer, 3], plan[layer, 7]
            shape = plan[layer, 0], plan[layer, 1], plan[layer, 2], outputs
            floor = np.float32(0 if layer + 1 < len(plan) else -3e38)
            for column in range(0, outputs, _WIDE):
                w = plan[layer, 6] + column * (shape[0] * shape[1] + 1)
                row, rows = 0, batch * plan[layer, 4]
                wide = _WIDE > BLOCK and column + _WIDE <= outputs
                while row < rows:
                    at, to = plan[layer, 5] + row, target + row * outputs + column
                    # For the last row or two, a whole tile would be mostly waste.
                    tall = rows - row > 2
                    if wide and tall:
                        multiply_tile(memory, starts, at, weights, w, shape, to, floor, ROWS, _WIDE)
                    elif wide:
                        multiply_tile(memory, starts, at, weights, w, shape, to, floor, 1, _WIDE)
                    elif tall:
                        multiply_tile(memory, starts, at, weights, w, shape, to, floor, ROWS, BLOCK)
                    else:
                        multiply_tile(memory, starts, at, weights, w, shape, to, floor, 1, BLOCK)
                    row += ROWS if tall else 1
        for at in range(0, batch * out.shape[1], BLOCK):
            store(out, first * out.shape[1] + at, load(memory, plan[len(plan) - 1, 7] + at, BLOCK))
