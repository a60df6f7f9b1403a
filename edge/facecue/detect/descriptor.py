"""Turns crops into vectors: equalised pixels as in both papers, or a few learned convolutions."""

import numpy as np

from facecue.detect.jit import kernel
from facecue.detect.network import Network
from facecue.detect.simd import item
from facecue.model.parts import Descriptor


class Describer:
    """Runs a descriptor on crops."""

    def __init__(self, descriptor: Descriptor) -> None:
        self._network = Network(descriptor) if descriptor.layers else None
        self._shape, self._length = (descriptor.side,) * 2, descriptor.length

    def describe(self, crops: np.ndarray) -> np.ndarray:
        """float32 rows for uint8 (n, side, side) crops: the vector, then any geometry."""
        assert crops.shape[1:] == self._shape
        if self._network:
            return self._network.run(crops)
        out = np.empty((len(crops), self._length), np.float32)
        _equalise(crops, np.empty(256, np.int64), out)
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
