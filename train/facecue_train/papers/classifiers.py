"""The four methods that Liu compares (4.3.1), behind one interface.

A method fits one model for each setting that it is given, so that the settings can share work.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import product

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.metrics import euclidean_distances
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from facecue.detect.committee import Committee
from facecue.detect.rbf import Machines
from facecue_train.clustering import partition
from facecue_train.committee import CLUSTER_COUNTS, Svdd, by_acceptance, enlarge, fit_svdd
from facecue_train.papers.cbcl import Sample
from facecue_train.papers.margins import svm_margins

Setting = tuple[float, float]
"""1 / gamma, in units of the faces' mean squared distance from their centre; and one more."""
PerPattern = Callable[[np.ndarray], np.ndarray]

WIDTHS = (0.25, 1.0, 4.0, 16.0)


@dataclass(frozen=True, eq=False)
class Model:
    """Accepts the patterns whose novelty is at most a limit.

    Attributes:
        own_limit: The limit that training itself gives; NaN if it gives none.
        size: The kernel evaluations that a pattern can need.
    """

    novelty: PerPattern
    own_limit: float
    size: int

    def limits(self, novelties: np.ndarray, acceptances: np.ndarray) -> np.ndarray:
        """The limits that accept these shares of the faces whose `novelties` are given."""
        return np.quantile(novelties, acceptances)

    def decider(self, held_out: np.ndarray, acceptance: float | None) -> PerPattern:
        """Accepts that share of the `held_out` faces; with None, keeps the model's own limit."""
        limit = self.own_limit
        if acceptance is not None:
            limit = self.limits(self.novelty(held_out), np.array([acceptance]))[0]
        return lambda patterns: self.novelty(patterns) <= limit


@dataclass(frozen=True, eq=False)
class Spheres(Model):
    """One SVDD or several. Novelty is the least distance from a centre, over that one's radius."""

    members: list[Svdd]

    @classmethod
    def of(cls, members: list[Svdd]) -> "Spheres":
        parts = [member.export() for member in members]
        machines = Machines(parts)
        norms, radii = np.array([(part.centre_norm, part.radius) for part in parts]).T

        def novelty(patterns: np.ndarray) -> np.ndarray:
            squares = np.maximum(1 - 2 * machines.sums(patterns).astype(float) + norms, 0)
            return (np.sqrt(squares) / radii).min(axis=1)

        return cls(novelty, 1.0, sum(len(part.vectors) for part in parts), members)

    def limits(self, novelties: np.ndarray, acceptances: np.ndarray) -> np.ndarray:
        return np.maximum(super().limits(novelties, acceptances), 1)  # Spheres only grow.

    def decider(self, held_out: np.ndarray, acceptance: float | None) -> PerPattern:
        members = self.members
        if acceptance is not None:
            members = enlarge(members, held_out, acceptance)
        if len(members) > 1:
            members = by_acceptance(members, held_out)
        return Committee([member.export() for member in members]).accepts


def gamma_for(faces: np.ndarray, width: float) -> float:
    return 1 / (width * float(faces.var(axis=0).sum()))


def _svms(sample: Sample, settings: Sequence[Setting], seed: int) -> Iterator[Model]:
    patterns = np.concatenate([sample.faces, sample.non_faces])
    is_face = np.arange(len(patterns)) < len(sample.faces)
    # A grid shares its kernel matrices. A lone fit, which is timed, works as an SVDD's does.
    squares = cache(lambda: euclidean_distances(patterns, squared=True))
    kernel = lru_cache(1)(lambda gamma: np.exp(squares() * np.float32(-gamma)).astype(float))
    for width, penalty in settings:
        svm = SVC(C=penalty, gamma=gamma_for(sample.faces, width), class_weight="balanced")
        if len(settings) == 1:
            svm.fit(patterns, is_face)
        else:
            svm.set_params(kernel="precomputed").fit(kernel(svm.gamma), is_face)
            svm.support_vectors_ = patterns[svm.support_]
        yield Model(partial(_negated, svm_margins(svm)), 0.0, len(svm.support_))


def _negated(margins: PerPattern, patterns: np.ndarray) -> np.ndarray:
    return -margins(patterns)


def _spheres(clusters: list[np.ndarray], settings: Sequence[Setting]) -> Iterator[Model]:
    for width, outliers in settings:
        yield Spheres.of([fit_svdd(faces, gamma_for(faces, width), outliers) for faces in clusters])


def _svdds(sample: Sample, settings: Sequence[Setting], seed: int) -> Iterator[Model]:
    return _spheres([sample.faces.astype(float)], settings)


def clusters_of(faces: np.ndarray, seed: int) -> list[np.ndarray]:
    labels = partition(faces, CLUSTER_COUNTS, seed)
    return [faces[labels == label] for label in np.unique(labels)]


def _committees(sample: Sample, settings: Sequence[Setting], seed: int) -> Iterator[Model]:
    return _spheres(clusters_of(sample.faces.astype(float), seed), settings)


def _kernel_pcas(sample: Sample, settings: Sequence[Setting], seed: int) -> Iterator[Model]:
    """Novelty is the squared error of reconstruction, in the kernel's feature space."""
    faces = sample.faces

    def model(gamma: float, components: int) -> Model:
        kernel = rbf_kernel(faces, gamma=gamma).astype(float)
        pca = KernelPCA(components, kernel="precomputed", eigen_solver="dense").fit(kernel)
        mean = kernel.mean()

        def novelty(patterns: np.ndarray) -> np.ndarray:
            rows = rbf_kernel(patterns, faces, gamma=gamma).astype(float)
            return 1 - 2 * rows.mean(axis=1) + mean - (pca.transform(rows) ** 2).sum(axis=1)

        return Model(novelty, np.nan, len(faces))

    return (model(gamma_for(faces, width), int(components)) for width, components in settings)


@dataclass(frozen=True)
class Method:
    """Each has as many settings: every width, with three `values` of its other parameter."""

    fit: Callable[[Sample, Sequence[Setting], int], Iterator[Model]]
    values: tuple[float, float, float]
    uses_non_faces: bool = False

    @property
    def settings(self) -> list[Setting]:
        return list(product(WIDTHS, self.values))


SVM, SVDD, KERNEL_PCA, COMMITTEE = "SVM", "SVDD", "Kernel PCA", "Committee"
_OUTLIERS = (0.02, 0.1, 0.5)
METHODS = {
    SVM: Method(_svms, (0.3, 3.0, 30.0), uses_non_faces=True),
    SVDD: Method(_svdds, _OUTLIERS),
    KERNEL_PCA: Method(_kernel_pcas, (8, 32, 128)),
    COMMITTEE: Method(_committees, _OUTLIERS),
}
