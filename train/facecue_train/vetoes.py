"""Vetoes: units that fire on one site's look-alikes, and give them a non-face's vector.

A descriptor's vector says little more than how face-like a crop is, so a convincing look-alike
lies among the faces there. In the layer before, once that is whitened so that faces spread
equally in all directions, each picture has a direction of its own. A veto is a cone about such a
direction. A half-space would do worse: it catches the odd faces, which lie far out everywhere.

Where no veto fires, the descriptor's outputs are what they were, and so is every later stage's.
"""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.cluster import KMeans

from facecue.model.parts import BLOCK, Descriptor, Layer

MOST_VETOES = 4 * BLOCK
LEAST_REACH = 6.4
"""How far along a veto's direction its cone starts, in standard deviations of the point's own
coordinates. All the vetoes together then catch well under 1% of held-out faces."""

_SHRINKAGE = 0.05  # Of the mean variance, so that units which faces hardly use weigh no more.
_VIEWS_A_VETO = 8
_SLACK = 0.8  # A cone about a tight cluster starts at this share of its outskirts' reach.
_FADE, _RISE = 100.0, 10.0  # For each unit of firing: a tenth of a unit swaps the vector.
_SPREAD = np.sqrt(np.pi / 2)  # Standard deviation over mean magnitude, which layers can compute.


@dataclass(frozen=True, eq=False)
class Vetoes:
    """Cones about unit `directions` (columns), among points (activations - mean) @ whitening."""

    mean: np.ndarray
    whitening: np.ndarray
    directions: np.ndarray
    slopes: np.ndarray  # A cone starts where its direction's part is this share of Σ|z|.

    def firing(self, activations: np.ndarray) -> np.ndarray:
        """(n, vetoes): above 0 inside a cone."""
        points = (activations - self.mean) @ self.whitening
        return np.maximum(points @ self.directions - self.slopes * _lengths(points), 0)


def _lengths(points: np.ndarray) -> np.ndarray:
    return np.abs(points).sum(axis=1, keepdims=True)


def fit_vetoes(false: np.ndarray, weights: np.ndarray, moments: np.ndarray, seed: int) -> Vetoes:
    """Cover the rows of `false` activations with cones, minding the weightier more."""
    mean, (variances, axes) = moments[0].astype(float), np.linalg.eigh(moments[1:].astype(float))
    whitening = axes / np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean())
    points = (false - mean) @ whitening
    # Training may leave units dead, and they must not count in a point's standard deviation.
    unit = _SPREAD / (variances > 1e-6 * variances.mean()).sum()
    points /= unit * _lengths(points)

    count = min(MOST_VETOES, len(np.unique(points, axis=0)) // _VIEWS_A_VETO + 1)
    clusters = KMeans(count, n_init=1, random_state=seed).fit(points, sample_weight=weights)
    directions = clusters.cluster_centers_.T / np.linalg.norm(clusters.cluster_centers_, axis=1)
    along = points @ directions
    outskirts = np.array([np.quantile(along[clusters.labels_ == n, n], 0.1) for n in range(count)])
    return Vetoes(mean, whitening, directions, unit * np.maximum(_SLACK * outskirts, LEAST_REACH))


def vetoed(outputs: np.ndarray, firing: np.ndarray, non_face: np.ndarray) -> np.ndarray:
    """A descriptor's outputs, with the vector of a `non_face` in place wherever a veto fires."""
    total, (vectors, geometry) = firing.sum(axis=1)[:, None], np.hsplit(outputs, [len(non_face)])
    faded = np.sign(vectors) * np.maximum(np.abs(vectors) - _FADE * total, 0)
    return np.hstack([faded + np.minimum(_RISE * total, 1) * non_face, geometry])


def with_vetoes(descriptor: Descriptor, vetoes: Vetoes, non_face: np.ndarray) -> Descriptor:
    """A descriptor that computes `vetoed` in ordinary layers, so that the runtime needs no more.

    Every layer but the last ends in max(0, x), so a signed value travels as two parts.
    """
    *hidden, last = descriptor.layers
    old, (inputs, outputs) = last.weights, last.weights.shape
    spare = -len(vetoes.slopes) % BLOCK
    directions = np.pad(vetoes.directions, ((0, 0), (0, spare)))
    slopes, parts = np.pad(vetoes.slopes, (0, spare)), 2 * outputs

    # The activations, and the points' positive parts: |z| = 2 max(0, z) - z.
    first = (
        np.hstack([np.eye(inputs), vetoes.whitening]),
        np.concatenate([np.zeros(inputs), -vetoes.mean @ vetoes.whitening]),
    )
    # The old outputs' two parts, and the vetoes.
    linear = vetoes.whitening @ (directions + slopes)
    second = (
        np.block(
            [[old, -old, linear], [np.zeros((inputs, parts)), np.tile(-2 * slopes, (inputs, 1))]]
        ),
        np.concatenate([last.biases, -last.biases, -vetoes.mean @ linear]),
    )
    # The parts with the vector faded, and a ramp that falls from 1 to 0.
    fade, ramp = -_FADE * (np.arange(outputs) < len(non_face)), np.eye(BLOCK)[0]
    of_firing = np.concatenate([fade, fade, -_RISE * ramp])
    third = (
        np.vstack([np.eye(parts, parts + BLOCK), np.tile(of_firing, (len(slopes), 1))]),
        np.pad(ramp, (parts, 0)),
    )
    swap = np.pad(non_face, (0, outputs - len(non_face)))
    fourth = np.vstack([np.eye(outputs), -np.eye(outputs), -np.outer(ramp, swap)]), swap
    added = (
        Layer(np.ascontiguousarray(weights, np.float32), biases.astype(np.float32))
        for weights, biases in (first, second, third, fourth)
    )
    return replace(descriptor, layers=(*hidden, *added))
