"""Seeded property tests: every kernel agrees with its NumPy twin."""

import numpy as np
import pytest

from facecue import Region
from facecue.detect.cascade import Scanner
from facecue.detect.committee import Committee
from facecue.detect.descriptor import Describer
from facecue.detect.eigenfaces import project
from facecue.detect.grouping import group
from facecue.detect.look import Looker
from facecue.detect.mixture import Experts
from facecue.detect.pyramid import Pyramid, middle_crops
from facecue.detect.rbf import Machines
from facecue.detect.scoring import probabilities
from facecue.detect.windows import image_tiles, region_tiles
from facecue.model.parts import (
    Calibration,
    Cascade,
    Convolution,
    Descriptor,
    Eigenfaces,
    Layer,
    Member,
    Mixture,
    Svm,
)
from tests.detect import twins


@pytest.fixture(params=range(8))
def rng(request):
    return np.random.default_rng(request.param)


def floats(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def noise(rng, *shape):
    return rng.integers(0, rng.choice([12, 90, 256]), shape).astype(np.uint8)


def random_cascade(rng, floors):
    features = rng.integers(0, 16 * 144, (9, 4, 2)).astype(np.int16)
    thresholds = rng.choice([0, 1, 5, 30, 250], (9, 4)).astype(np.uint8)
    leaves = rng.integers(-127, 128, (9, 16)).astype(np.int8)
    return Cascade(features, thresholds, leaves, np.int32([2, 3, 9]), np.int32(floors))


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (129, 127), (64, 128), (701, 999)])
def test_octaves(rng, shape):
    grey = noise(rng, *shape)
    pyramid = Pyramid.of(grey)
    for (start, pitch, width, height), twin in zip(
        pyramid.octaves, twins.octaves(grey), strict=True
    ):
        rows = pyramid.pixels[start : start + pitch * height].reshape(height, pitch)
        np.testing.assert_array_equal(rows[:, :width], twin)


def test_crops_anywhere_at_any_scale(rng):
    grey, side = noise(rng, *rng.integers(1, 200, 2)), int(rng.choice([4, 20, 36, 64]))
    # Positions that floats hold exactly, so that both round alike.
    squares = np.column_stack([rng.integers(-200, 1000, (20, 2)) / 4, rng.integers(4, 900, 20) / 2])
    crops = Pyramid.of(grey).crops(squares.astype(np.float32), side, 16)
    for (x, y, size), crop in zip(squares, crops, strict=True):
        step = size / 16
        twin = twins.resample(grey, x - step * side / 2, y - step * side / 2, step, side, side)
        np.testing.assert_array_equal(crop, twin)


def test_cascade(rng):
    grey, cascade = noise(rng, 150, 400), random_cascade(rng, [-150, -150, -250])
    columns, rows, size = int(rng.integers(1, 129)), int(rng.integers(1, 30)), 22
    step = size / 16
    level = twins.resample(
        grey, 3 - 15 * step, 9 - 15 * step, step, 2 * columns + 28, 2 * rows + 28
    )
    expected = twins.cascade_scores(cascade, twins.channels(level))

    found = Scanner(cascade).scan(Pyramid.of(grey), np.array([[3, 9, size, columns, rows]], float))
    scores = np.zeros((rows, columns))
    column, row = ((found[:, :2] - [3, 9]) / (2 * step)).round().astype(int).T
    scores[row, column] = found[:, 3]
    np.testing.assert_array_equal(scores, expected)
    assert len(found) == np.count_nonzero(expected)


def test_no_window_is_dropped_when_all_survive(rng):
    tiles = image_tiles(700, 500, 20.0, np.inf)
    found = Scanner(random_cascade(rng, [-9999] * 3)).scan(Pyramid.of(noise(rng, 500, 700)), tiles)
    assert len(np.unique(found[:, :3], axis=0)) == (tiles[:, 3] * tiles[:, 4]).sum() > 100_000


def test_overlapping_regions_search_each_window_once(rng):
    scanner, pyramid = Scanner(random_cascade(rng, [-9999] * 3)), Pyramid.of(noise(rng, 90, 120))
    regions = [Region(*rng.integers(-20, 80, 2), *rng.integers(25, 70, 2)) for _ in range(5)]

    def windows(regions):
        found = scanner.scan(pyramid, region_tiles(120, 90, 20.0, np.inf, regions))
        return [tuple(row) for row in found[:, :3].round(2)]

    assert sorted(windows(regions)) == sorted({w for region in regions for w in windows([region])})


@pytest.mark.parametrize("count", [0, 1, 2, 300])
def test_grouping(rng, count):
    windows = rng.uniform([0, 0, 20, 1], [300, 100, 70, 9], (count, 4)).astype(np.float32)
    leaders, merged = group(windows, 0.3, 1.4)
    expected = twins.groups(windows, 0.3, 1.4)
    np.testing.assert_allclose(np.column_stack([leaders, merged]), expected, rtol=1e-5)


def test_pixel_descriptor(rng):
    crops = noise(rng, 3, 20, 20)
    np.testing.assert_allclose(
        Describer(Descriptor(20, 18)).describe(crops), twins.equalise(crops), atol=1e-6
    )


@pytest.mark.parametrize("largest", [12, 127])  # The larger weights make sums wrap.
def test_learned_descriptor(rng, largest):
    a, b, c, d = (16 * int(n) for n in rng.integers(1, 5, 4))
    convolutions = tuple(
        Convolution(
            rng.integers(-largest - 1, largest + 1, (n, n, inputs, outputs)).astype(np.int8),
            rng.integers(-2000, 2000, outputs).astype(np.int16),
            stride,
            int(rng.integers(4, 9)),
        )
        for n, inputs, outputs, stride in [(4, 1, a, 2), (3, a, b, 2), (2, b, c, 1), (3, c, 48, 1)]
    )
    layers = tuple(Layer(floats(rng, m, n) / 50, floats(rng, n)) for m, n in [(48, d), (d, 32)])
    descriptor = Descriptor(20, 16, convolutions, layers)
    crops = noise(rng, rng.integers(1, 24), 20, 20)
    vectors = Describer(descriptor).describe(crops)
    np.testing.assert_allclose(vectors, twins.describe(descriptor, crops), atol=1e-4)


def test_a_mirrored_look_sees_what_a_look_at_the_mirror_image_sees(detector, astronaut):
    looker, squares = Looker(detector.model.looks[-1]), np.float32([[226, 116, 96, 1]])
    image = astronaut[:, :512]
    mine = looker.examine(Pyramid.of(image), squares, mirrored=True)
    flipped = np.float32([512, 0, 0, 0]) + squares * np.float32([-1, 1, 1, 1])
    theirs = looker.examine(Pyramid.of(image[:, ::-1]), flipped)
    expected = theirs.candidates * [-1, 1, 1, 1] + [512, 0, 0, 0]
    np.testing.assert_allclose(mine.candidates, expected, atol=1)
    points = theirs.shapes[0, 1:].reshape(5, 2)[[1, 0, 2, 4, 3]] * [-1, 1] + [512, 0]
    np.testing.assert_allclose(mine.shapes[0, 1:], points.ravel(), atol=1)


def test_eigenfaces_keep_the_distance_from_the_mean(rng):
    components = np.linalg.qr(floats(rng, 48, 7))[0].T.copy()
    mean, vectors = floats(rng, 48), floats(rng, 9, 64)
    patterns = project(Eigenfaces(mean, components), vectors)
    centred = vectors[:, :48] - mean
    np.testing.assert_allclose(patterns[:, :7], centred @ components.T, atol=1e-5)
    np.testing.assert_allclose((patterns**2).sum(axis=1), (centred**2).sum(axis=1), rtol=1e-5)


def random_svm(rng, dimensions):
    count = rng.integers(1, 70)
    return Svm(
        floats(rng, count, dimensions), floats(rng, count), rng.uniform(0.01, 1), rng.normal()
    )


def test_the_exponential_is_accurate_over_its_range():
    machine = Svm(np.zeros((1, 1), np.float32), np.ones(1, np.float32), 1.0, 0.0)
    x = np.append(np.linspace(0, 6, 999), [100, 1e18]).astype(np.float32)[:, None]
    np.testing.assert_allclose(
        Machines([machine]).sums(x), np.exp(-(x.astype(float) ** 2)), 1e-5, 1e-17
    )


def test_mixture(rng):
    mixture = Mixture(tuple(random_svm(rng, 6) for _ in range(3)), random_svm(rng, 3))
    patterns = floats(rng, 30, 6)
    first = np.column_stack([twins.kernel_sums(e, patterns) + e.bias for e in mixture.experts])
    expected = twins.kernel_sums(mixture.arbiter, first) + mixture.arbiter.bias
    np.testing.assert_allclose(Experts(mixture).margins(patterns), expected, atol=1e-4)


def test_early_exits_change_no_decision(rng):
    members = []
    for count in rng.integers(20, 90, 4):
        alphas = rng.dirichlet(np.ones(count)).astype(np.float32)
        members.append(Member(floats(rng, count, 3) + floats(rng, 3), alphas, 0.2, 0.3, 0.8, 0.02))
    patterns, committee = floats(rng, 400, 3) * 2, Committee(members)
    accepted = np.column_stack([twins.kernel_sums(m, patterns) >= m.bound for m in members])
    assert 0.05 < accepted.any(axis=1).mean() < 0.95
    np.testing.assert_array_equal(
        committee.votes(patterns), accepted & (accepted.cumsum(axis=1) == 1)
    )
    np.testing.assert_array_equal(committee.margins(patterns) >= 0, accepted.any(axis=1))
    np.testing.assert_array_equal(
        committee.margins(patterns), Committee(members[::-1]).margins(patterns)
    )


@pytest.mark.parametrize("channels", [3, 4])
def test_colour_becomes_grey_as_in_opencv(rng, channels):
    image = rng.integers(0, 256, (*rng.integers(1, 200, 2), channels)).astype(np.uint8)
    grey = (image[..., :3].astype(int) @ [3735, 19235, 9798] + 2**14) >> 15
    pyramid = Pyramid.of(image)
    _, pitch, width, height = pyramid.octaves[0]
    rows = pyramid.pixels[: pitch * height].reshape(height, pitch)
    np.testing.assert_array_equal(rows[:, :width], twins.brighten(grey))


def test_patches_are_cropped_as_images_are(rng):
    patches, size = noise(rng, 3, *rng.integers(1, 150, 2)), float(rng.integers(4, 300))
    square = np.float32([[patches.shape[2] / 2, patches.shape[1] / 2, size]])
    expected = [Pyramid.of(patch).crops(square, 20, 16)[0] for patch in patches]
    np.testing.assert_array_equal(middle_crops(patches, size, 20, 16), expected)


def test_scores(rng):
    margins, evidence = floats(rng, 50) * 30, rng.uniform(1, 999, 50)
    expected = 1 / (1 + np.exp(-(2 * margins.astype(float) - 3 + 0.5 * np.log(evidence))))
    scores = probabilities(Calibration(2, -3, 0.5), margins, evidence)
    np.testing.assert_allclose(scores, expected, 1e-5, 1e-30)
    assert scores.min() > 0
