"""Boosting one stage of ferns on the logistic loss, by Newton steps."""

import numba
import numpy as np

from facecue.detect.channels import FAMILIES
from facecue.model.parts import GRID
from facecue_train.parallel import each

UNIT = 32
"""Leaves are bytes: this many make one unit of log odds."""

_FACE_WEIGHT = 3.0  # A stage works where few faces are lost, so the loss should look there too.
_RIDGE = 30.0
_SCREENING_SAMPLES = 20_000
_MARGINS = np.array([0, 1, 2, 3, 5, 7, 10, 14, 19, 25, 32, 42, 55, 72, 96])
_CUTS = np.concatenate([-_MARGINS[::-1] - 1, _MARGINS])  # a - b > cut
_BINS = np.searchsorted(_CUTS, np.arange(-255, 256)).astype(np.uint8)
_FAMILY_OF = np.array([(family.start, len(family)) for family in FAMILIES for _ in family])


def leaf_numbers(samples: np.ndarray, features: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Where each column of uint8 (features, n) `samples` lands in one fern."""
    leaf = np.zeros(samples.shape[1], np.uint8)
    for depth, ((a, b), threshold) in enumerate(zip(features, thresholds, strict=True)):
        passed = samples[a] > np.minimum(samples[b], 255 - threshold) + threshold
        leaf += passed.view(np.uint8) * np.uint8(1 << depth)
    return leaf


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _gains(
    samples: np.ndarray, pairs: np.ndarray, start: int, leaf: np.ndarray, slopes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's best gain, and the cut that gives it, on the samples from `start` on.

    `slopes` hold the loss's first derivative as real part and its second as imaginary part.
    """
    gains, cuts = np.zeros(len(pairs)), np.zeros(len(pairs), np.int64)
    sums = np.empty((16, 32), np.complex64)
    for n in range(len(pairs)):
        a, b = samples[pairs[n, 0], start:], samples[pairs[n, 1], start:]
        sums[:] = 0
        for i in range(len(leaf)):
            sums[leaf[i], _BINS[np.uint64(255 + np.int64(a[i]) - b[i])]] += slopes[i]
        gain = np.zeros(len(_CUTS))
        for row in sums:
            below, above = 0j, row.sum() + 0j
            if above.imag > 0:
                for cut in range(len(_CUTS)):
                    below, above = below + row[cut], above - row[cut]
                    gain[cut] += below.real**2 / (below.imag + _RIDGE)
                    gain[cut] += above.real**2 / (above.imag + _RIDGE)
        gains[n], cuts[n] = gain.max(), _CUTS[gain.argmax()]
    return gains, cuts


def _random_pairs(count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, 2, 3) channels, rows and columns: often one channel, and often close together."""
    first = rng.integers(0, (len(_FAMILY_OF), GRID, GRID), (count, 3))
    start, length = _FAMILY_OF[first[:, 0]].T
    channel = np.where(rng.random(count) < 0.5, first[:, 0], start + rng.integers(length))
    near = first[:, 1:] + rng.integers(-3, 4, (count, 2))
    place = np.where(rng.random((count, 1)) < 0.5, near, rng.integers(0, GRID, (count, 2)))
    return np.stack([first, np.column_stack([channel, place.clip(0, GRID - 1)])], axis=1)


def _nudged(pairs: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    pairs = pairs[rng.integers(len(pairs), size=count)]
    steps = rng.integers(-1, 2, (count, 2, 2)) * (rng.random((count, 2, 1)) < 0.6)
    start, length = _FAMILY_OF[pairs[..., 0]].transpose(2, 0, 1)
    channels = np.where(rng.random((count, 2)) < 0.3, start + rng.integers(length), pairs[..., 0])
    return np.dstack([channels, (pairs[..., 1:] + steps).clip(0, GRID - 1)])


def _best_test(
    samples: np.ndarray,
    leaf: np.ndarray,
    slopes: np.ndarray,
    held: np.ndarray,
    tries: int,
    seed: int,
) -> tuple[float, np.ndarray, int]:
    """Breed pairs of features on slices of the samples, then judge the best and `held` on all."""
    rng, shape = np.random.default_rng(seed), (len(_FAMILY_OF), GRID, GRID)
    length = min(_SCREENING_SAMPLES, len(leaf))
    best = np.empty((0, 2, 3), int)
    for share, keep in (0.5, 30), (0.25, 16), (0.25, 10):
        count = int(tries * share)
        fresh = _nudged(best, count, rng) if len(best) else _random_pairs(count, rng)
        pairs = np.unique(np.concatenate([best, fresh]), axis=0)
        start = int(rng.integers(len(leaf) - length + 1))
        part = slice(start, start + length)
        numbers = np.ravel_multi_index(tuple(pairs.transpose(2, 0, 1)), shape)
        gains, _ = _gains(samples, np.ascontiguousarray(numbers), start, leaf[part], slopes[part])
        best = pairs[np.argsort(-gains, kind="stable")[:keep]]
    numbers = np.vstack([np.ravel_multi_index(tuple(best.transpose(2, 0, 1)), shape), held])
    gains, cuts = _gains(samples, numbers, 0, leaf, slopes)
    pair, cut = numbers[gains.argmax()], cuts[gains.argmax()]
    return (gains.max(), pair, cut) if cut >= 0 else (gains.max(), pair[::-1], -cut - 1)


def boost(
    samples: np.ndarray,
    is_face: np.ndarray,
    scores: np.ndarray,
    count: int,
    tries: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit `count` more ferns to shuffled samples; return their features, thresholds and leaves.

    Args:
        scores: What the ferns so far give each sample.
        tries: The pairs of features to try for each test.
    """
    weights = np.where(is_face, _FACE_WEIGHT / is_face.mean(), 1 / (1 - is_face.mean())) / 2
    weights, odds = weights.astype(np.float32), (scores / UNIT).astype(np.float32)

    def derivatives() -> np.ndarray:
        p = 1 / (1 + np.exp(-odds.clip(-30, 30)))
        slopes = np.empty(len(p), np.complex64)
        slopes.real, slopes.imag = weights * (is_face - p), weights * p * (1 - p)
        return slopes

    def newton(leaf: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        step = np.bincount(leaf, slopes.real, 16) / (np.bincount(leaf, slopes.imag, 16) + _RIDGE)
        return step.clip(-1, 1).astype(np.float32)

    odds -= np.median(odds)
    for _ in range(6):  # Earlier stages saw another balance of faces and background.
        odds += newton(np.zeros(len(odds), np.uint8), derivatives())[0]

    features, thresholds = np.zeros((count, 4, 2), np.int16), np.zeros((count, 4), np.uint8)
    leaves, landings = np.zeros((count, 16), np.float32), []
    for fern in range(count):
        slopes = derivatives()
        for depth in [0, 1, 2, 3] * 2:  # The second time, each test knows the other three.
            others = leaf_numbers(samples, features[fern], thresholds[fern]) & (15 - (1 << depth))
            held = features[fern, depth].astype(int)
            jobs = [
                (samples, others, slopes, held, tries // 2, s) for s in rng.integers(2**31, size=2)
            ]
            _, features[fern, depth], thresholds[fern, depth] = max(
                each(_best_test, jobs), key=lambda result: result[0]
            )
        landings.append(leaf_numbers(samples, features[fern], thresholds[fern]))
        leaves[fern] = newton(landings[fern], slopes)
        odds += leaves[fern][landings[fern]]
    for _ in range(3):  # Let each fern's leaves answer to the ferns that came after it.
        for fern, leaf in enumerate(landings):
            step = newton(leaf, derivatives())
            leaves[fern] += step
            odds += step[leaf]
    leaves -= (leaves.max(axis=1, keepdims=True) + leaves.min(axis=1, keepdims=True)) / 2
    return features, thresholds, (leaves * UNIT).round().clip(-127, 127).astype(np.int8)
