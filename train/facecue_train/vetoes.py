"""Vetoes: units that fire on one site's look-alikes, and push their vectors out of the committee.

A descriptor's vector says little more than how face-like a crop is, so a convincing look-alike
lies among the faces there. In the layer before, each picture has a direction of its own. A veto
is a linear discriminant between a few such pictures and faces at large, followed by max(0, x).
Where none fires, the descriptor's outputs are what they were, and so are all later stages'.
"""

from dataclasses import dataclass, replace

import numpy as np

from facecue.model.parts import BLOCK, Descriptor, Layer, Look

MOST_VETOES = 2 * BLOCK
LEAST_DISTANCE = 4.5
"""A veto starts at least this many of the faces' standard deviations from their mean."""

_SHRINKAGE = 0.01  # Of the mean variance, so that units which faces hardly use weigh no more.
_SEEDS, _STEPS = 64, 8
_GAIN = 40.0  # How far the vector moves for each standard deviation past a veto's start.


@dataclass(frozen=True, eq=False)
class Vetoes:
    """Veto k fires by max(0, activations @ weights[:, k] + biases[k])."""

    weights: np.ndarray
    biases: np.ndarray

    def firing(self, activations: np.ndarray) -> np.ndarray:
        return np.maximum(activations @ self.weights + self.biases, 0).sum(axis=1)


def fit_vetoes(
    false: np.ndarray, importance: np.ndarray, moments: np.ndarray, rng: np.random.Generator
) -> Vetoes:
    """Cover the rows of `false` activations, the more important first, with few vetoes."""
    mean, covariance = moments[0].astype(float), moments[1:].astype(float)
    variances, axes = np.linalg.eigh(covariance)
    whitening = axes / np.sqrt(variances.clip(0) + _SHRINKAGE * variances.mean())
    points, left = (false - mean) @ whitening, importance.astype(float)
    directions: list[np.ndarray] = []
    starts = []
    while len(directions) < MOST_VETOES and left.any():
        direction = _best_direction(points, left, rng)
        reach = points @ direction
        covered = reach > LEAST_DISTANCE
        if left[covered].sum() < 1:  # Less than one sure false detection.
            break
        left[covered] = 0
        directions.append(direction)
        starts.append(LEAST_DISTANCE)
    weights = whitening @ np.reshape(directions, (-1, len(mean))).T
    return Vetoes(weights, -mean @ weights - starts)


def _best_direction(
    points: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Mean shift on the sphere from several points, drawn to those near a veto's edge."""
    points, weights = points[weights > 0], weights[weights > 0]
    directions = points[rng.choice(len(points), _SEEDS, p=weights / weights.sum())].T
    for _ in range(_STEPS):
        reach = points @ (directions / np.linalg.norm(directions, axis=0))
        directions = points.T @ (weights[:, None] * np.exp(-((reach - LEAST_DISTANCE) ** 2) / 4))
    directions /= np.linalg.norm(directions, axis=0)
    return directions[:, (weights @ (points @ directions > LEAST_DISTANCE)).argmax()]


def push(look: Look) -> np.ndarray:
    """How one unit of firing moves the outputs: away from the eigenfaces, which raises the DFFS."""
    components, outputs = look.eigenfaces.components, look.descriptor.layers[-1].biases
    away = np.linalg.svd(components.astype(float))[2][-1]
    return _GAIN * np.pad(away, (0, len(outputs) - len(away)))


def with_vetoes(look: Look, vetoes: Vetoes) -> Descriptor:
    """One more layer, which passes the activations on and sets the vetoes beside them."""
    *hidden, last = look.descriptor.layers
    inputs, count = vetoes.weights.shape
    spare = -count % BLOCK
    filters = np.hstack([np.eye(inputs), vetoes.weights, np.zeros((inputs, spare))])
    biases = np.pad(vetoes.biases, (inputs, spare))
    readers = np.vstack([last.filters[0, 0], np.tile(push(look), (count + spare, 1))])
    added = (
        Layer(filters[None, None].astype(np.float32), biases.astype(np.float32), 1),
        Layer(readers[None, None].astype(np.float32), last.biases, 1),
    )
    return replace(look.descriptor, layers=(*hidden, *added))
