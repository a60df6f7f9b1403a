"""Eigenfaces, with the distance from feature space appended (Meynet 2.3)."""

import numpy as np

from facecue.detect.jit import kernel
from facecue.detect.simd import full, load, total
from facecue.model.parts import BLOCK, Eigenfaces


def project(eigenfaces: Eigenfaces, vectors: np.ndarray) -> np.ndarray:
    """float32 (n, k + 1) patterns. Columns of `vectors` past the descriptor's are passed over."""
    patterns = np.empty((len(vectors), len(eigenfaces.components) + 1), np.float32)
    _project(vectors, eigenfaces.mean, eigenfaces.components, patterns)
    return patterns


@kernel
def _project(
    vectors: np.ndarray, mean: np.ndarray, components: np.ndarray, out: np.ndarray
) -> None:
    count, length = components.shape
    for n in range(len(vectors)):
        start = n * vectors.shape[1]
        sums = full(BLOCK, np.float32(0))
        for at in range(0, length, BLOCK):
            centred = load(vectors, start + at, BLOCK) - load(mean, at, BLOCK)
            sums = sums + centred * centred
        unexplained = np.float64(total(sums))
        for k in range(count):
            sums = full(BLOCK, np.float32(0))
            for at in range(0, length, BLOCK):
                centred = load(vectors, start + at, BLOCK) - load(mean, at, BLOCK)
                sums = sums + centred * load(components, k * length + at, BLOCK)
            out[n, k] = total(sums)
            unexplained -= np.float64(out[n, k]) ** 2
        out[n, count] = np.sqrt(max(unexplained, 0.0))
