import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import rbf_kernel

from facecue.detect.committee import Committee
from facecue.detect.eigenfaces import project
from facecue.detect.mixture import Experts
from facecue_train.clustering import fuzzy_c_means, partition, partition_entropy
from facecue_train.committee import enlarge, fit_committee, fit_svdd
from facecue_train.eigenfaces import export_eigenfaces, fit_eigenfaces, to_patterns
from facecue_train.errors import TrainingError
from facecue_train.mixture import fit_mixture


def blobs(count, clusters, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(clusters, size=count)
    return (8 * np.eye(6)[labels] + rng.standard_normal((count, 6))).astype(np.float32), labels


@pytest.mark.parametrize("seed", range(3))
def test_svdd_agrees_with_a_general_solver(seed):
    points, limit = np.random.default_rng(seed).standard_normal((40, 2)), 1 / (40 * 0.2)
    kernel = rbf_kernel(points, gamma=0.3)
    alphas = minimize(
        lambda a: a @ kernel @ a,
        np.full(40, 1 / 40),
        jac=lambda a: 2 * kernel @ a,
        bounds=[(0, limit)] * 40,
        constraints={"type": "eq", "fun": lambda a: a.sum() - 1},
        options={"ftol": 1e-14, "maxiter": 999},
    ).x
    distances = np.sqrt(1 - 2 * kernel @ alphas + alphas @ kernel @ alphas)
    svdd = fit_svdd(points, 0.3, 0.2)
    np.testing.assert_allclose(svdd.distances(points), distances, atol=1e-4)
    on_sphere = (alphas > 1e-4) & (alphas < limit - 1e-4)
    assert svdd.radius == pytest.approx(distances[on_sphere].mean(), abs=1e-4)


@pytest.mark.parametrize("clusters", [2, 3, 5])
def test_partition_entropy_finds_the_clusters(clusters):
    points, labels = blobs(600, clusters)
    assert adjusted_rand_score(labels, partition(points, range(2, 9), 0)) > 0.99


def test_memberships_follow_inverse_distance():
    points, _ = blobs(300, 3)
    memberships = fuzzy_c_means(points, 3, 0, fuzziness=2)
    centres = memberships.T**2 @ points / (memberships**2).sum(axis=0)[:, None]
    inverse = 1 / ((points[:, None] - centres) ** 2).sum(axis=2)
    np.testing.assert_allclose(memberships, inverse / inverse.sum(axis=1, keepdims=True), atol=2e-3)
    assert partition_entropy(np.full((5, 4), 0.25)) == pytest.approx(1)
    assert partition_entropy(np.eye(4)) == 0


def test_the_committee_passes_its_share_and_rejects_what_lies_between_clusters():
    (faces, _), (held_out, _) = blobs(900, 3), blobs(2000, 3, seed=1)
    committee = Committee([member.export() for member in fit_committee(faces, held_out, 0.99, 0)])
    assert committee.accepts(held_out).mean() == pytest.approx(0.99, abs=0.002)
    assert not committee.accepts(np.float32([[3, 3, 3, 0, 0, 0]]))[0]
    firsts = committee.votes(held_out).sum(axis=0).tolist()
    assert firsts == sorted(firsts, reverse=True)


def test_no_enlargement_accepts_everything():
    faces, _ = blobs(100, 1)
    (member,) = enlarge([fit_svdd(faces, 5.0, 0.1)], faces + 100, 1.0)
    assert member.export().bound > 0


def test_eigenfaces_keep_85_percent_and_match_the_runtime():
    spreads = np.sqrt([50, 30, 10, *[10 / 13] * 13])
    vectors = (np.random.default_rng(0).standard_normal((4000, 16)) * spreads).astype(np.float32)
    pca = fit_eigenfaces(vectors)
    assert pca.n_components_ == 3
    assert (pca.components_.diagonal() > 0.9).all()
    np.testing.assert_allclose(
        project(export_eigenfaces(pca), vectors), to_patterns(pca, vectors), atol=1e-3
    )


def test_identical_faces_are_refused():
    with pytest.raises(TrainingError, match="all look the same"):
        fit_eigenfaces(np.ones((99, 16)))


@pytest.mark.parametrize("split", ["random", "k-means"])
def test_the_mixture_learns_and_exports_with_the_right_signs(split):
    rng = np.random.default_rng(0)
    non_faces = rng.uniform(-4, 10, (900, 6)).astype(np.float32)
    fitted = fit_mixture(blobs(400, 3)[0], non_faces[:600], 3, split, 0)
    experts, faces = Experts(fitted.export()), blobs(300, 3, seed=1)[0]
    assert (experts.margins(faces) > 0).mean() > 0.95
    assert (experts.margins(non_faces[600:]) < 0).mean() > 0.9
    np.testing.assert_allclose(experts.margins(faces), fitted.margins(faces), atol=1e-3)
