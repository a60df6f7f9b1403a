"""The SVDD committee, from faces alone (Liu 2 and 3.1)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import OneClassSVM

from facecue.model.parts import Member
from facecue_train.clustering import partition
from facecue_train.errors import TrainingError
from facecue_train.parallel import each

CLUSTER_COUNTS = range(2, 9)
_TRIMMED = 0.15
_WIDTH = 12.0  # 1 / gamma, in units of a cluster's mean squared distance from its centre.
_OUTLIERS = 0.05  # At most this share of a cluster lies outside its sphere.
_MOST_FACES = 1500  # A member's cost grows with its faces, and its boundary soon stops moving.


@dataclass(frozen=True, eq=False)
class Svdd:
    """A member as scikit-learn holds it: with a Gaussian kernel, a one-class SVM is an SVDD."""

    svm: OneClassSVM
    centre_norm: float
    radius: float
    enlargement: float = 0.0

    def sums(self, patterns: np.ndarray) -> np.ndarray:
        """Σ αK, with Σ α = 1."""
        return self.svm.score_samples(patterns) / self.svm.dual_coef_.sum()

    def distances(self, patterns: np.ndarray) -> np.ndarray:
        """From the sphere's centre, in the kernel's feature space."""
        return np.sqrt(np.maximum(1 - 2 * self.sums(patterns) + self.centre_norm, 0))

    def export(self) -> Member:
        alphas = self.svm.dual_coef_[0] / self.svm.dual_coef_.sum()
        order = np.argsort(-alphas, kind="stable")  # Large terms first reach the bound soonest.
        vectors, alphas = (
            self.svm.support_vectors_[order].astype(np.float32),
            alphas[order].astype(np.float32),
        )
        return Member(
            vectors, alphas, self.svm.gamma, self.centre_norm, self.radius, self.enlargement
        )


def fit_svdd(patterns: np.ndarray, gamma: float, outliers: float) -> Svdd:
    """Solve the dual with C = 1 / (n x `outliers`)."""
    svm = OneClassSVM(gamma=float(gamma), nu=outliers, tol=1e-6).fit(patterns)
    total = svm.dual_coef_.sum()
    alphas = svm.dual_coef_[0] / total
    norm = float(alphas @ rbf_kernel(svm.support_vectors_, gamma=gamma) @ alphas)
    # The offset is the sum at any support vector with 0 < α < C.
    return Svdd(svm, norm, float(np.sqrt(max(1 - 2 * svm.offset_[0] / total + norm, 0))))


def _fit_member(cluster: np.ndarray) -> Svdd:
    spread = cluster.var(axis=0).sum()
    if spread < 1e-8:
        raise TrainingError(f"{len(cluster)} of the faces are the same; remove the copies")
    return fit_svdd(cluster[:_MOST_FACES], 1 / (_WIDTH * spread), _OUTLIERS)


def enlarge(members: Sequence[Svdd], faces: np.ndarray, acceptance: float) -> list[Svdd]:
    """Grow all radii by the least share that lets this many of the held-out `faces` through.

    No sphere may reach the distance at which every pattern lies, so growth stops short of it.
    """
    ratios = np.min([member.distances(faces) / member.radius for member in members], axis=0)
    growth = max(float(np.quantile(ratios, acceptance)) - 1, 0)
    return [
        replace(
            m,
            enlargement=min(
                growth * m.radius, 0.99 * (float(np.sqrt(1 + m.centre_norm)) - m.radius)
            ),
        )
        for m in members
    ]


def by_acceptance(members: Sequence[Svdd], faces: np.ndarray) -> list[Svdd]:
    """Each member accepts the most of those faces that the ones before it did not."""
    left = {
        member: member.distances(faces) <= member.radius + member.enlargement for member in members
    }
    ordered = []
    while left:
        ordered.append(max(left, key=lambda member: left[member].sum()))
        taken = left.pop(ordered[-1])
        left = {member: accepted & ~taken for member, accepted in left.items()}
    return ordered


def fit_committee(
    faces: np.ndarray, held_out: np.ndarray, acceptance: float, seed: int
) -> list[Svdd]:
    """Fit to shuffled patterns of faces; `held_out` ones set the radii and the order."""
    # The faces that look least like faces lie among the non-faces. Left in, they would get a
    # member of their own, which would accept nearly everything; the enlargement reaches them.
    oddness = np.linalg.norm(faces - np.median(faces, axis=0), axis=1)
    faces = faces[oddness <= np.quantile(oddness, 1 - _TRIMMED)]
    labels = partition(faces, CLUSTER_COUNTS, seed)
    members = list(each(_fit_member, [(faces[labels == label],) for label in np.unique(labels)]))
    return by_acceptance(enlarge(members, held_out, acceptance), held_out)
