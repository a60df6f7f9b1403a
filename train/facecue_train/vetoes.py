"""Vetoes: units that fire on one site's look-alikes, and push their vectors out of the committee.

A descriptor's vector says little more than how face-like a crop is, so a convincing look-alike
lies among the faces there. In the layer before, once that is whitened so that faces spread
equally in all directions, each picture has a direction of its own. A veto is a cone about such a
direction. A half-space would do worse: it catches the odd faces, which lie far out everywhere.

Where no veto fires, the descriptor's outputs are what they were, and so is every later stage's.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit
from sklearn.cluster import KMeans

from facecue.model.parts import BLOCK, Descriptor, Layer, Look

CONES = {2: 3.9, 14: 5.7}
"""How many cones there are of each least reach. Together they catch about 0.5% of faces.

A point's reach along a direction is in units of its own coordinates' standard deviation.
Wide cones carry over to views that the fit did not see, and narrow ones mop up.
"""

_SHRINKAGE = 0.02  # Of the mean variance, so that units which faces hardly use weigh no more.
_COVERED = 0.02  # The weight left to a look-alike that a wider cone holds.
_GAIN = 200.0  # How far the vector moves for each unit of firing.
_SPREAD = np.sqrt(np.pi / 2)  # Standard deviation over mean magnitude, which layers can compute.


@dataclass(frozen=True, eq=False)
class Vetoes:
    """Cones about unit `directions` (columns), among points (activations - mean) @ whitening."""

    mean: np.ndarray
    whitening: np.ndarray
    directions: np.ndarray
    reaches: np.ndarray

    def firing(self, activations: np.ndarray) -> np.ndarray:
        """(n, vetoes): above 0 inside a cone."""
        points = (activations - self.mean) @ self.whitening
        return np.maximum(points @ self.directions - self.reaches * _spreads(points), 0)


def _spreads(points: np.ndarray) -> np.ndarray:
    return _SPREAD * np.abs(points).mean(axis=1, keepdims=True)


def fit_vetoes(false: np.ndarray, weights: np.ndarray, moments: np.ndarray, seed: int) -> Vetoes:
    """Cover the rows of `false` activations with cones, the widest first."""
    mean, (variances, axes) = moments[0].astype(float), np.linalg.eigh(moments[1:].astype(float))
    whitening = axes / np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean())
    points = (false - mean) @ whitening
    points /= _spreads(points)

    directions, reaches, different = [], [], len(np.unique(points, axis=0))
    for count, reach in CONES.items():
        clusters = KMeans(min(count, different), n_init=1, random_state=seed)
        centres = clusters.fit(points, sample_weight=weights).cluster_centers_
        directions.append(centres.T / np.linalg.norm(centres, axis=1))
        reaches += [reach] * len(centres)
        # What lies well inside a cone will still be there in another light, and needs no other.
        depths = (points @ directions[-1]).max(axis=1) - reach
        weights = weights * (_COVERED + expit(-2 * (depths - 0.5)))
    return Vetoes(mean, whitening, np.hstack(directions), np.array(reaches))


def push(look: Look) -> np.ndarray:
    """How one unit of firing moves the outputs: away from the eigenfaces, which raises the DFFS."""
    components, outputs = look.eigenfaces.components, look.descriptor.layers[-1].biases
    away = np.linalg.svd(components.astype(float))[2][-1]
    return _GAIN * np.pad(away, (0, len(outputs) - len(away)))


def with_vetoes(look: Look, vetoes: Vetoes) -> Descriptor:
    """The look's descriptor with three ordinary layers for its last, so any runtime can run it.

    The first passes the activations on, and adds the points' positive parts, since
    |z| = 2 max(0, z) - z. The second gives the old outputs' positive and negative parts, and the
    vetoes. The third puts the outputs together, and adds the push.
    """
    *hidden, last = look.descriptor.layers
    old, (inputs, outputs) = last.filters[0, 0], last.filters.shape[2:]
    directions = np.pad(vetoes.directions, ((0, 0), (0, BLOCK - len(vetoes.reaches))))
    slopes = np.pad(vetoes.reaches, (0, BLOCK - len(vetoes.reaches))) * _SPREAD / inputs
    linear, nothing = vetoes.whitening @ (directions + slopes), np.zeros((inputs, 2 * outputs))
    first = (
        np.hstack([np.eye(inputs), vetoes.whitening]),
        np.concatenate([np.zeros(inputs), -vetoes.mean @ vetoes.whitening]),
    )
    second = (
        np.block([[old, -old, linear], [nothing, np.tile(-2 * slopes, (inputs, 1))]]),
        np.concatenate([last.biases, -last.biases, -vetoes.mean @ linear]),
    )
    third = (
        np.vstack([np.eye(outputs), -np.eye(outputs), np.tile(push(look), (BLOCK, 1))]),
        np.zeros(outputs),
    )
    added = (
        Layer(filters[None, None].astype(np.float32), biases.astype(np.float32), 1)
        for filters, biases in (first, second, third)
    )
    return replace(look.descriptor, layers=(*hidden, *added))
