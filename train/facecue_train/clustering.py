"""Fuzzy c-means, with the number of clusters chosen by partition entropy (Liu 3.1, stage 1)."""

from collections.abc import Iterable

import numpy as np
from scipy.special import softmax, xlogy
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import euclidean_distances

FUZZINESS = 1.2
"""With the usual 2, every face belongs equally to every cluster."""
MIN_CLUSTER = 20


def fuzzy_c_means(
    patterns: np.ndarray, count: int, seed: int, fuzziness: float = FUZZINESS
) -> np.ndarray:
    """The (n, count) memberships, whose rows sum to 1."""
    centres, _ = kmeans_plusplus(patterns, count, random_state=seed)
    memberships = np.zeros((len(patterns), count))
    for _ in range(200):
        squares = euclidean_distances(patterns, centres, squared=True)
        previous = memberships
        memberships = softmax(np.log(squares + 1e-30) / (1 - fuzziness), axis=1)
        if np.abs(memberships - previous).max() < 1e-3:
            break
        weights = memberships**fuzziness
        centres = weights.T @ patterns / (weights.sum(axis=0)[:, None] + 1e-30)
    return memberships


def partition_entropy(memberships: np.ndarray) -> float:
    """From 0 (crisp) to 1 (uniform). Undivided by log c, it would always favour two clusters."""
    count, clusters = memberships.shape
    return float(-xlogy(memberships, memberships).sum() / count / np.log(clusters))


def partition(patterns: np.ndarray, counts: Iterable[int], seed: int) -> np.ndarray:
    """Each pattern's cluster, for the count of least entropy that leaves no cluster too small.

    If every count does, there is one cluster.
    """
    best, labels = np.inf, np.zeros(len(patterns), np.intp)
    for count in counts:
        if count * MIN_CLUSTER <= len(patterns):
            memberships = fuzzy_c_means(patterns, count, seed)
            strongest, entropy = memberships.argmax(axis=1), partition_entropy(memberships)
            if entropy < best and np.bincount(strongest, minlength=count).min() >= MIN_CLUSTER:
                best, labels = entropy, strongest
    return labels
