from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from facecue_train.papers import boundaries, cbcl, liu, liu_report
from facecue_train.papers.cbcl import Sample
from facecue_train.papers.classifiers import COMMITTEE, KERNEL_PCA, METHODS, SVDD, SVM, gamma_for
from facecue_train.papers.markdown import Claim
from facecue_train.parallel import workers

SMALL = liu.Protocol(240, (20, 40, 160), draws=2, repeats=1)


def islands(seed, faces=240, non_faces=160):
    """Faces in three far clusters; non-faces anywhere, the sea between the clusters included."""
    rng = np.random.default_rng(seed)
    centres = np.array([[-6, 0], [6, 0], [0, 9]])[rng.integers(3, size=faces)]
    classes = centres + rng.normal(0, 0.5, (faces, 2)), rng.uniform(-8, 11, (non_faces, 2))
    return Sample(*(points.astype(np.float32) for points in classes))


def fit(name, sample, setting):
    return next(METHODS[name].fit(sample, [setting], 0))


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """As in the command. On matrices this small, BLAS's threads only wait for each other."""
    with workers(1):
        yield


@pytest.fixture(scope="module")
def trials():
    return liu.compare(islands(0), islands(1, 200, 400), SMALL, 0)


def test_every_method_gets_as_many_settings():
    assert len({len(set(method.settings)) for method in METHODS.values()}) == 1


def test_each_experiment_splits_exactly_its_own_non_faces():
    sample = Sample(np.arange(10), np.arange(40))
    (first, second), swapped = liu.twofold(sample, (4, 12, 40), np.random.default_rng(0))
    assert swapped == (second, first)
    assert sorted([*first.faces, *second.faces]) == list(range(10))
    for n in 4, 12, 40:
        assert sorted([*first.non_faces[: n // 2], *second.non_faces[: n // 2]]) == list(range(n))


def test_kernel_pca_gives_the_reconstruction_error_in_feature_space():
    sample = islands(0, 30, 10)
    points = np.concatenate([sample.faces, sample.non_faces]).astype(float)
    # These 40 points have explicit features: the rows of a square root of their kernel matrix.
    values, vectors = np.linalg.eigh(rbf_kernel(points, gamma=gamma_for(sample.faces, 1)))
    features = vectors * np.sqrt(values.clip(0))
    features -= features[:30].mean(axis=0)
    axes = np.linalg.svd(features[:30])[2][:4]
    errors = ((features - features @ axes.T @ axes) ** 2).sum(axis=1)
    novelty = fit(KERNEL_PCA, sample, (1, 4)).novelty(points.astype(np.float32))
    np.testing.assert_allclose(novelty, errors, atol=1e-4)


def test_the_grids_shared_kernels_give_the_svms_that_lone_fits_give():
    sample, settings = islands(0), METHODS[SVM].settings
    for setting, shared in zip(settings, METHODS[SVM].fit(sample, settings, 0), strict=True):
        lone = fit(SVM, sample, setting)
        np.testing.assert_allclose(
            shared.novelty(sample.non_faces), lone.novelty(sample.non_faces), atol=0.02
        )


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("acceptance", [0.5, 0.97])
def test_the_final_decision_is_the_one_that_was_validated(name, acceptance):
    """For the SVDDs, that of `enlarge` and the device's `Committee`."""
    model = fit(name, islands(0), (4, METHODS[name].values[1]))
    held_out, test = islands(1).faces, np.concatenate([islands(2).faces, islands(2).non_faces])
    limit = model.limits(model.novelty(held_out), np.array([acceptance]))
    accepted = model.decider(held_out, acceptance)(test)
    assert 0.2 < accepted.mean() < 0.9
    np.testing.assert_array_equal(accepted, model.novelty(test) <= limit)


def test_on_clustered_faces_the_committee_finds_the_clusters_and_beats_one_svdd(trials):
    committee, single = trials[COMMITTEE, True][-1], trials[SVDD, False][-1]
    assert (committee.members, single.members) == (3, 1)
    assert committee.loss < min(single.loss, 0.08)
    assert all(runs[-1].area > 0.9 for runs in trials.values())
    assert (KERNEL_PCA, False) not in trials


def test_the_test_set_chooses_nothing(trials):
    test = islands(1)
    upside_down = liu.compare(islands(0), Sample(test.non_faces, test.faces), SMALL, 0)
    for variant, runs in trials.items():
        for run, other in zip(runs, upside_down[variant], strict=True):
            assert (run.setting, run.validation_loss) == (other.setting, other.validation_loss)
            assert other.loss > 0.5 > run.loss


def test_the_report_follows_the_trials(trials):
    def drawn(committee_loss):
        losses = dict.fromkeys(trials, 0.2) | {(COMMITTEE, True): committee_loss}
        return {
            variant: [replace(t, faces_accepted=1 - 2 * loss, non_faces_rejected=1) for t in runs]
            for (variant, loss), runs in zip(losses.items(), trials.values(), strict=True)
        }

    better = liu_report.report([drawn(0.14), drawn(0.16)], SMALL)
    assert "| Committee | 15.0 ± 1.4 |" in better
    assert "| Error reduction ratio over SVDD | 25.0 |" in better
    assert "| The committee beats the SVDD | Held | gains +5.0 ± 1.0," in better
    noisy = liu_report.report([drawn(0.05), drawn(0.25)], SMALL)
    assert "| The committee beats the SVDD | Not shown | gains +5.0 ± 10.0," in noisy
    worse = liu_report.report([drawn(0.24), drawn(0.26)], SMALL)
    assert "| The committee beats the SVDD | **Failed** | gains -5.0 ± 1.0," in worse


def test_a_claim_may_hold_in_part():
    assert Claim("", [True, False, True], "").verdict == "Held in 2 of 3"


def test_only_the_committee_leaves_out_the_space_between_clusters():
    points, held_out = (islands(seed, 100).faces.astype(float) for seed in range(2))
    (_, wide, _, narrow), (clusters, tight, enlarged, _) = boundaries.panels(points, held_out, 0)
    middle = np.array([[0, 3]])
    assert len(clusters.clusters) == 3
    assert (wide.accepted(middle), enlarged.accepted(middle)) == (1, 0)
    assert narrow.accepted(held_out) < tight.accepted(held_out) < enlarged.accepted(held_out)


def test_a_draw_from_cbcl_has_the_papers_shape_and_no_face_twice(shared_data):
    counts = liu.Protocol().counts
    arrays = cbcl.read_cbcl(shared_data / "eval/cbcl.npz", counts)
    training, test = cbcl.draw(arrays, counts, np.random.default_rng(0))
    assert (test.faces.shape, test.non_faces.shape) == ((200, 361), (400, 361))
    assert len(np.unique(training.faces, axis=0)) == counts["train_face"]
