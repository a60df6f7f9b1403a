import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.stats import rankdata

from facecue_train.datasets.photos import Photo
from facecue_train.errors import TrainingError
from facecue_train.mixture import first_layer, fit_mixture
from facecue_train.papers import meynet, meynet_report, patches
from facecue_train.papers.meynet import Outcome, Patterns, Rates
from facecue_train.papers.pixels import equalise
from facecue_train.papers.timing import timed
from facecue_train.parallel import each

LANDMARKS = np.array([-6 - 6j, 6 - 6j, 0, -5 + 7j, 5 + 7j])


def classes(seed, count=160):
    rng = np.random.default_rng(seed)
    return Patterns(*(rng.normal(0, spread, (count, 4)).astype(np.float32) for spread in (1, 3)))


@pytest.mark.parametrize("shape", [(20, 15), (19, 19)])
def test_patches_of_either_shape_are_equalised_to_their_ranks(shape):
    pixels = np.random.default_rng(0).integers(0, 40, (5, *shape), np.uint8)
    expected = (rankdata(pixels.reshape(5, -1), axis=1) - 0.5) / np.prod(shape)
    np.testing.assert_allclose(equalise(pixels), expected, atol=1e-6)


@pytest.mark.parametrize(("scale", "angle"), [(1, 0), (1.5, 0.4), (4, -1)])
def test_a_face_of_any_size_and_tilt_gets_its_eyes_in_one_place(scale, angle):
    points = 100 + 90j + LANDMARKS * scale * np.exp(1j * angle)
    y, x = np.indices((200, 200)) + 0.5
    left_eye = np.exp(-np.square(np.abs(x + 1j * y - points[0]) / (2 * scale)))
    patch = patches.align((255 * left_eye).astype(np.uint8), points)
    moments = cv2.moments(patch)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    np.testing.assert_allclose(centre, [7.5 - 6 * 8.5 / 13, 6.5], atol=0.1)


def test_turned_doubtful_and_unmarked_faces_are_left_out():
    points = np.array([LANDMARKS, LANDMARKS + np.eye(5)[2] * 4, LANDMARKS + 1, LANDMARKS * np.nan])
    landmarks = np.stack([points.real, points.imag], axis=2)
    photo = Photo(Path(), np.ones((4, 4)), landmarks, np.array([1, 1, 0.5, 1]), np.empty((0, 4)))
    np.testing.assert_array_equal(patches.frontal_landmarks(photo), [LANDMARKS])


def test_every_window_can_be_drawn_but_only_once():
    rng = np.random.default_rng(0)
    levels = [rng.integers(0, 256, shape, np.uint8) for shape in [(22, 18), (20, 15), (21, 16)]]
    material = patches.Material(np.empty(0), levels)
    windows = np.concatenate(list(material.non_faces(12 + 1 + 4, rng)))
    assert len(np.unique(windows, axis=0)) == 17
    with pytest.raises(TrainingError, match="hold 17 windows, and 18 are needed"):
        next(material.non_faces(18, rng))


def test_bootstrapped_non_faces_lie_nearer_the_faces_than_random_ones():
    rng = np.random.default_rng(0)
    protocol = meynet.Protocol(non_faces=103, bootstrap_windows=200, bootstrap_sample=60)
    found = meynet.bootstrap(classes(0).faces, lambda n: classes(rng, n).non_faces, protocol, rng)
    assert len(found) == 103
    distances = [np.median(np.linalg.norm(x, axis=1)) for x in (found, classes(1).non_faces)]
    assert distances[0] < 0.7 * distances[1]


def test_the_rates_are_those_of_the_mixture_that_training_fits():
    training, validation = classes(0), classes(1, 400)
    outcome = meynet.measure("k-means", training, validation, 0)
    patterns = training.faces.astype(float), training.non_faces.astype(float)
    mixture = fit_mixture(*patterns, 5, "k-means", 0)
    faces, non_faces = (
        np.column_stack([first_layer(mixture.experts, x), mixture.margins(x)]) > 0
        for x in (validation.faces, validation.non_faces)
    )
    assert [svm.faces for svm in outcome.rates] == faces.mean(axis=0).tolist()
    assert [svm.non_faces for svm in outcome.rates] == (~non_faces).mean(axis=0).tolist()
    assert sum(outcome.vectors[:-1]) == sum(len(svm.vectors) for svm in mixture.export().experts)


def test_rates_by_hand():
    rates = Rates.of(np.array([-1, 2, 3, 11.0]), np.array([-1.0] * 98 + [10, 10]))
    assert rates == Rates(faces=0.75, non_faces=0.98, faces_at_common_rejection=0.25)


def test_timing_counts_shared_out_work_and_no_waiting():
    def spin():
        end = time.thread_time() + 0.03
        while time.thread_time() < end:
            pass

    assert timed(lambda: list(each(spin, [()] * 4)))[1] >= 0.12
    assert timed(time.sleep, 0.2)[1] < 0.1


def test_the_published_figures_bear_out_the_claims_but_for_the_total_error():
    def outcome(rates, vectors, seconds):
        return Outcome([Rates(*pair, 0.9) for pair in rates], vectors, seconds)

    published = {
        "random": outcome([(0.8623, 0.99), (0.936, 0.9814)], [1500, 173], 10),
        "k-means": outcome([(0.8232, 0.9768), (0.9537, 0.9643)], [1300, 120], 11),
        "single": outcome([(0.928, 0.9952)], [2504], 30),
    }
    outcomes = {(method, dffs): published[method] for method in published for dffs in (True, False)}
    held = {c.words: c.held for c in meynet_report.claims(meynet.Results(17, outcomes))}
    assert held["The mixture trains much faster (our bar: 3 times)"] == [True, False] * 2
    assert held["It finds more faces than the single SVM"] == [True] * 4
    assert held["It has fewer support vectors"] == [True] * 4
    assert held["Its two error rates have a lower sum"] == [False] * 4
