"""The two-layer mixture of SVMs (Meynet 2.2)."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from facecue.model.parts import Mixture, Svm
from facecue_train.errors import TrainingError
from facecue_train.parallel import each
from facecue_train.recipe import Split

MISSED_FACE_WEIGHT = 2.0
_FOLDS = 3
_PENALTIES = (0.3, 3.0, 30.0)
_WIDTHS = (1.0, 4.0, 16.0)  # 1 / gamma, in units of the patterns' variance.
_LEAST_OF_A_CLASS = 2 * _FOLDS


@dataclass(frozen=True, eq=False)
class FittedMixture:
    """The mixture as scikit-learn holds it."""

    experts: list[SVC]
    arbiter: SVC

    def margins(self, patterns: np.ndarray) -> np.ndarray:
        return self.arbiter.decision_function(first_layer(self.experts, patterns))

    def export(self) -> Mixture:
        return Mixture(tuple(map(export_svm, self.experts)), export_svm(self.arbiter))


def first_layer(experts: list[SVC], patterns: np.ndarray) -> np.ndarray:
    return np.column_stack([expert.decision_function(patterns) for expert in experts])


def export_svm(svm: SVC) -> Svm:
    vectors, coefficients = (
        svm.support_vectors_.astype(np.float32),
        svm.dual_coef_[0].astype(np.float32),
    )
    return Svm(vectors, coefficients, svm.gamma, float(svm.intercept_[0]))


def _quality(
    svm: SVC, patterns: np.ndarray, is_face: np.ndarray, train: np.ndarray, test: np.ndarray
) -> float:
    margins = svm.fit(patterns[train], is_face[train]).decision_function(patterns[test])
    return roc_auc_score(is_face[test], margins)


def fit_svm(faces: np.ndarray, non_faces: np.ndarray, seed: int, face_weight: float = 1.0) -> SVC:
    """An RBF SVM whose penalty and width give the best cross-validated ranking."""
    if min(len(faces), len(non_faces)) < _LEAST_OF_A_CLASS:
        raise TrainingError(
            f"an SVM of the mixture has {len(faces)} faces and {len(non_faces)} non-faces, and "
            f"needs {_LEAST_OF_A_CLASS} of each; add data, or split at random"
        )
    patterns = np.concatenate([faces, non_faces])
    is_face = np.arange(len(patterns)) < len(faces)
    folds = list(StratifiedKFold(_FOLDS, shuffle=True, random_state=seed).split(patterns, is_face))

    spread, weights = float(patterns.var(axis=0).sum()), {True: face_weight, False: 1.0}
    choices = [
        SVC(C=c, gamma=1 / (w * spread), class_weight=weights)
        for c, w in product(_PENALTIES, _WIDTHS)
    ]
    jobs = [(clone(svm), patterns, is_face, *fold) for svm in choices for fold in folds]
    qualities = np.reshape(list(each(_quality, jobs)), (len(choices), _FOLDS)).sum(axis=1)
    return choices[qualities.argmax()].fit(patterns, is_face)


def fit_mixture(
    faces: np.ndarray, non_faces: np.ndarray, count: int, split: Split, seed: int
) -> FittedMixture:
    """Fit to shuffled patterns. As in the paper, 5/8 of the faces go to the first layer, and each
    of its SVMs has its own non-faces; the second layer sees only the rest."""
    first_faces, second_faces = np.split(faces, [len(faces) * 5 // 8])
    first_non_faces, second_non_faces = np.split(non_faces, [len(non_faces) * 5 // 7])
    if split == "k-means":
        labels = KMeans(count, n_init=3, random_state=seed).fit_predict(first_faces)
    else:
        labels = np.arange(len(first_faces)) % count
    jobs = [(first_faces[labels == n], first_non_faces[n::count], seed) for n in range(count)]
    experts = list(each(fit_svm, jobs, "mixture"))
    margins = first_layer(experts, second_faces), first_layer(experts, second_non_faces)
    return FittedMixture(experts, fit_svm(*margins, seed, MISSED_FACE_WEIGHT))
