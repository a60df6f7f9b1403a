"""From learned float filters to the bytes that the device multiplies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facecue.detect.network import CONTRAST_FLOOR, MIDDLE, SPREAD
from facecue.model.parts import TOP, Convolution, Layer

_LARGEST_SUM = 2**15 / 1.25  # Among the sample crops. One that wraps spoils a value, and no more.
_UNCLIPPED = 0.9998  # The share of a channel's values that must stay under the top level.
_MOST_PATCHES = 100_000
_DAMPING = 0.01


class Filters(NamedTuple):
    """A convolution in floats, on a crop of mean 0 and standard deviation 1."""

    weights: np.ndarray  # (reach, reach, inputs, outputs)
    biases: np.ndarray
    stride: int


def standardised(crops: np.ndarray) -> np.ndarray:
    """What the runtime gives the first convolution, unrounded and in standard deviations."""
    levels = crops.astype(np.float32)
    levels -= levels.mean(axis=(-2, -1), keepdims=True)
    variances = np.einsum("...ij,...ij", levels, levels) / crops.shape[-1] ** 2
    levels /= np.sqrt(variances + CONTRAST_FLOOR**2)[..., None, None]
    return levels.clip(-MIDDLE / SPREAD, (TOP - MIDDLE) / SPREAD, out=levels)


def _patches(maps: np.ndarray, filters: Filters) -> np.ndarray:
    windows = sliding_window_view(maps, filters.weights.shape[:2], axis=(1, 2))
    windows = windows[:, :: filters.stride, :: filters.stride].transpose(0, 1, 2, 4, 5, 3)
    return windows.reshape(*windows.shape[:3], -1)


def _rounded(weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Round row by row, letting the later rows make up for each error where inputs correlate."""
    covariance = np.cov(inputs[:_MOST_PATCHES].T)
    covariance += np.eye(len(weights)) * (_DAMPING * covariance.diagonal().mean() + 1e-6)
    shares, weights = np.linalg.cholesky(np.linalg.inv(covariance)), weights.astype(float)
    for row in range(len(weights)):
        error = weights[row] - weights[row].round().clip(-127, 127)
        weights[row:] -= np.outer(shares[row:, row] / shares[row, row], error)
    return weights.round().astype(np.float32)


def quantised(
    network: Sequence[Filters], head: Layer, crops: np.ndarray
) -> tuple[tuple[Convolution, ...], Layer]:
    """Give each channel the largest scale at which its sums on `crops` fit 16 bits."""
    exact = standardised(crops)[..., None]
    levels, scales = (exact * SPREAD + MIDDLE).round(), np.full(1, float(SPREAD))

    convolutions = []
    for filters in network:
        outputs = len(filters.biases)
        exact = _patches(exact, filters) @ filters.weights.reshape(-1, outputs) + filters.biases
        wanted = exact.reshape(-1, outputs)
        weights = (filters.weights / scales[:, None]).reshape(-1, outputs)
        spans = np.abs(wanted).max(axis=0) / _LARGEST_SUM, np.abs(weights).max(axis=0) / 127
        gains = 1 / np.maximum(np.maximum(*spans), 1e-9)
        peaks = np.quantile(wanted[:_MOST_PATCHES], _UNCLIPPED, axis=0).clip(1e-6)
        shift = int(np.log2(np.quantile(peaks * gains, 0.75) / TOP + 1).round().clip(0, 8))
        gains = np.minimum(gains, TOP * 2**shift / peaks)

        inputs = _patches(levels, filters).reshape(len(wanted), -1)
        weights = _rounded(weights * gains, inputs)
        sums = inputs @ weights
        biases = (wanted * gains - sums).mean(axis=0, dtype=float) + 2**shift / 2
        whole = weights.reshape(filters.weights.shape).astype(np.int8)
        wrapped = biases.round().astype(np.int64).astype(np.int16)
        convolutions.append(Convolution(whole, wrapped, filters.stride, shift))
        levels = ((sums + biases.round()) // 2**shift).clip(0, TOP).astype(np.float32)
        levels, exact, scales = levels.reshape(exact.shape), exact.clip(0), gains / 2**shift
    weights = np.ascontiguousarray(head.weights / scales[:, None], np.float32)
    return tuple(convolutions), Layer(weights, head.biases)
