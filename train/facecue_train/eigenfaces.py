"""Eigenfaces: the principal components of faces' descriptors (Meynet 2.3)."""

import numpy as np
from sklearn.decomposition import PCA

from facecue.model.parts import Eigenfaces
from facecue_train.errors import TrainingError

RETAINED_VARIANCE = 0.85


def fit_eigenfaces(vectors: np.ndarray, at_least: int = 1) -> PCA:
    """Keep 85% of the variance. scikit-learn makes each component's largest entry positive."""
    vectors = vectors.astype(np.float64)
    if vectors.var(axis=0).sum() < 1e-8:
        raise TrainingError("the faces all look the same; training needs varied faces")
    shares = PCA(svd_solver="covariance_eigh").fit(vectors).explained_variance_ratio_
    count = max(int(np.searchsorted(shares.cumsum(), RETAINED_VARIANCE)) + 1, at_least)
    return PCA(min(count, len(shares) - 1), svd_solver="covariance_eigh").fit(vectors)


def to_patterns(pca: PCA, vectors: np.ndarray) -> np.ndarray:
    """The projections, and then the distance from feature space."""
    projections = pca.transform(vectors.astype(np.float64))
    residuals = vectors - pca.inverse_transform(projections)
    return np.column_stack([projections, np.linalg.norm(residuals, axis=1)])


def export_eigenfaces(pca: PCA) -> Eigenfaces:
    return Eigenfaces(
        pca.mean_.astype(np.float32), np.ascontiguousarray(pca.components_, np.float32)
    )
