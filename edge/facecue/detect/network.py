"""The learned descriptor: convolutions in bytes, and then a float32 head."""

import threading

import numpy as np

from facecue.detect.jit import inner, kernel
from facecue.detect.multiply import ROWS, WIDE, multiply_tile
from facecue.detect.simd import aligned, astype, full, item, load, maximum, minimum, store, total
from facecue.model.parts import BLOCK, DEPTH, TOP, Descriptor

CONTRAST_FLOOR = 2.0
"""Added in quadrature to a crop's spread, so that a blank crop's noise is not blown up."""
MIDDLE, SPREAD = 64, 20
"""The mean and the standard deviation that a crop is given."""

_BATCH = ROWS  # So many crops fill whole tiles in every convolution.


def _packed(parts: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(parts, out=aligned(sum(map(len, parts)), parts[0].dtype))


class Network:
    """A descriptor's weights, packed in the order in which the kernel reads them."""

    def __init__(self, descriptor: Descriptor) -> None:
        plan = []
        places: list[np.ndarray] = []
        weights: list[np.ndarray] = []
        side, source = descriptor.side, 0
        for convolution in descriptor.convolutions:
            reach, _, inputs, outputs = convolution.filters.shape
            new_side = (side - reach) // convolution.stride + 1
            crop, y, x = np.indices((_BATCH, new_side, new_side)).reshape(3, -1)
            rows = source + (crop * side * side + (y * side + x) * convolution.stride) * inputs
            steps = np.arange(reach)[:, None] * side * inputs + range(0, reach * inputs, DEPTH)
            row, weight = sum(map(len, places)), sum(map(len, weights))
            source += -(-_BATCH * side * side * inputs // 64) * 64
            where = row, row + len(rows), steps.size, weight
            plan.append((*where, convolution.shift, source, outputs, new_side**2))
            places += [rows, steps.ravel()]
            filters = convolution.filters.reshape(-1, DEPTH, outputs).transpose(0, 2, 1)
            for at in range(0, outputs, WIDE):
                part = slice(at, at + WIDE)
                weights += [convolution.biases[part].view(np.int8), filters[:, part].ravel()]
            side = new_side
        head = [np.vstack([layer.biases, layer.weights]) for layer in descriptor.layers]
        self._tables = (
            np.array(plan),
            np.concatenate(places),
            _packed(weights),
            np.array([layer.weights.shape for layer in descriptor.layers]),
            _packed([matrix.ravel() for matrix in head]),
        )
        self._bytes = source + _BATCH * outputs
        self._floats = outputs + sum(len(layer.biases) for layer in descriptor.layers)
        self._outputs, self._local = len(descriptor.layers[-1].biases), threading.local()

    def run(self, crops: np.ndarray) -> np.ndarray:
        if (memory := getattr(self._local, "memory", None)) is None:
            memory = aligned(self._bytes, np.uint8), aligned(self._floats, np.float32)
            self._local.memory = memory
        out = np.empty((len(crops), self._outputs), np.float32)
        _run(crops, *self._tables, *memory, out)
        return out


@inner
def _standardise(crops, start, count, memory, to):  # type: ignore[no-untyped-def]
    sums = squares = full(BLOCK, np.float32(0))
    for at in range(start, start + count, BLOCK):
        levels = astype(load(crops, at, BLOCK), np.float32)
        sums, squares = sums + levels, squares + levels * levels
    mean = np.float64(total(sums)) / count
    variance = max(total(squares) / count - mean * mean, 0.0)
    # In fixed point, so that no processor rounds a pixel differently.
    gain = int(2**16 * SPREAD / np.sqrt(variance + CONTRAST_FLOOR**2))
    offset = int(2**16 * (MIDDLE + 0.5) - gain * mean)
    for at in range(0, count, BLOCK):
        fine = astype(load(crops, start + at, BLOCK), np.int32) * gain + offset
        store(memory, to + at, astype(minimum(maximum(fine, 0) >> 16, TOP), np.uint8))


@kernel
def _convolve(
    plan: np.ndarray, places: np.ndarray, weights: np.ndarray, memory: np.ndarray, batch: int
) -> None:
    """Each convolution is one matrix product over a batch of crops."""
    for n in range(len(plan)):
        steps, outputs, rows = plan[n, 2], plan[n, 6], batch * plan[n, 7]
        for column in range(0, outputs, WIDE):
            weight, row = plan[n, 3] + column * (steps * DEPTH + 2), 0
            wide = WIDE > BLOCK and column + WIDE <= outputs
            while row < rows:
                out = plan[n, 5] + row * outputs + column
                job = plan[n, 0] + row, plan[n, 1], steps, weight, plan[n, 4], out, outputs
                tall = rows - row > 2  # For the last row or two, a whole tile is mostly waste.
                if wide and tall:
                    multiply_tile(memory, places, weights, job, ROWS, WIDE)
                elif wide:
                    multiply_tile(memory, places, weights, job, 1, WIDE)
                elif tall:
                    multiply_tile(memory, places, weights, job, ROWS, BLOCK)
                else:
                    multiply_tile(memory, places, weights, job, 1, BLOCK)
                row += ROWS if tall else 1


@inner
def _head(shapes, weights, floats):  # type: ignore[no-untyped-def]
    """Each layer's outputs follow its inputs in `floats`. Return where the last one's start."""
    source = first = 0
    for layer in range(len(shapes)):
        inputs, outputs = shapes[layer, 0], shapes[layer, 1]
        floor = 0.0 if layer + 1 < len(shapes) else -3e38
        for column in range(0, outputs, BLOCK):
            at = first + column
            # Two sums, so that one need not wait for the other.
            even, odd = load(weights, at, BLOCK), full(BLOCK, np.float32(0))
            for n in range(source, source + inputs, 2):
                even = even + load(weights, at + outputs, BLOCK) * item(floats, n)
                at += 2 * outputs
                odd = odd + load(weights, at, BLOCK) * item(floats, n + 1)
            store(floats, source + inputs + column, maximum(even + odd, floor))
        source, first = source + inputs, first + (inputs + 1) * outputs
    return source


@kernel
def _run(
    crops: np.ndarray,
    plan: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    head_shapes: np.ndarray,
    head_weights: np.ndarray,
    memory: np.ndarray,
    floats: np.ndarray,
    out: np.ndarray,
) -> None:
    count, last, units = crops.shape[1] * crops.shape[2], plan[len(plan) - 1, 5], head_shapes[0, 0]
    for first in range(0, len(crops), _BATCH):
        batch = min(_BATCH, len(crops) - first)
        for n in range(batch):
            _standardise(crops, (first + n) * count, count, memory, n * count)
        _convolve(plan, places, weights, memory, batch)
        for n in range(batch):
            for at in range(0, units, BLOCK):
                store(floats, at, astype(load(memory, last + n * units + at, BLOCK), np.float32))
            result = _head(head_shapes, head_weights, floats)
            for at in range(0, out.shape[1], BLOCK):
                store(out, (first + n) * out.shape[1] + at, load(floats, result + at, BLOCK))
