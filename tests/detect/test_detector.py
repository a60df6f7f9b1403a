import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest

from facecue import Detector, Region
from facecue.capture.images import read_image

FACE = 225, 120  # The astronaut's nose.


def holds(face, x, y):
    return face.x <= x < face.x + face.width and face.y <= y < face.y + face.height


def inside(face, image):
    fits = face.x + face.width <= image.shape[1] and face.y + face.height <= image.shape[0]
    return fits and min(face.x, face.y) >= 0 and min(face.width, face.height) > 0


@pytest.fixture
def crowd(astronaut):
    return np.tile(
        cv2.resize(astronaut[30:220, 140:310], (90, 100), interpolation=cv2.INTER_AREA), (10, 20, 1)
    )


@pytest.mark.parametrize("model", ["default", "classic"])
def test_finds_the_face(model, astronaut):
    (face,) = Detector(model).detect(astronaut[:300])  # Below this, a badge fools `classic`.
    assert holds(face, *FACE)
    assert 75 < face.width < 115
    assert 0.6 < face.score <= 1
    assert (face.landmarks is None) == (model == "classic")
    assert {type(n) for n in (face.x, face.y, face.width, face.height)} == {int}


def test_landmarks_lie_on_the_features(detector, astronaut):
    expected = [(203, 101), (247, 103), (224, 126), (202, 141), (245, 143)]
    np.testing.assert_allclose(detector.detect(astronaut)[0].landmarks, expected, atol=7)


@pytest.mark.parametrize("name", ["chelsea", "coffee"])
def test_finds_none_in_a_cat_or_a_cup(detector, photos, name):
    assert detector.detect(read_image(photos / f"{name}.jpg")) == []


def test_layouts_agree_and_the_image_is_untouched(detector, astronaut):
    astronaut.flags.writeable = False
    grey, expected = cv2.cvtColor(astronaut, cv2.COLOR_BGR2GRAY), detector.detect(astronaut)
    for image in astronaut, cv2.cvtColor(astronaut, cv2.COLOR_BGR2BGRA), grey, grey[..., None]:
        backwards, spaced = image[::-1, ::-1].copy()[::-1, ::-1], image.repeat(2, axis=1)[:, ::2]
        for layout in image, np.asfortranarray(image), backwards, spaced:
            assert detector.detect(layout) == expected


@pytest.mark.parametrize("rows", [np.s_[85:], np.s_[:], np.s_[:160]])
@pytest.mark.parametrize("columns", [np.s_[192:], np.s_[:], np.s_[:257]])
def test_faces_cut_by_each_edge_and_corner(detector, astronaut, rows, columns):
    image = astronaut[rows, columns]
    (face,) = detector.detect(image)
    assert holds(face, FACE[0] - (columns.start or 0), FACE[1] - (rows.start or 0))
    assert inside(face, image)


@pytest.mark.parametrize("scale", [0.5, 1, 3.3, 9])
@pytest.mark.parametrize("frame", [np.s_[62:180, 176:274], np.s_[78:168, 181:269]])
def test_tight_portraits(detector, astronaut, frame, scale):
    image = cv2.resize(astronaut[frame], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    (face,) = detector.detect(image)
    assert inside(face, image)
    assert face.width * face.height > 0.65 * image.shape[0] * image.shape[1]


def test_a_dim_noisy_picture(detector, astronaut):
    dim = astronaut / 10 + np.random.default_rng(0).normal(0, 2, astronaut.shape)
    (face,) = detector.detect(dim.clip(0, 255).astype(np.uint8))
    assert holds(face, *FACE)


def test_a_crowd_is_found_whole_and_best_first(detector, crowd):
    scores = [face.score for face in detector.detect(crowd)]
    assert len(scores) == 200
    assert scores == sorted(scores, reverse=True)


def test_threads_change_nothing(detector, crowd):
    assert Detector(threads=3).detect(crowd) == detector.detect(crowd)


@pytest.mark.parametrize("threads", [1, 2])
def test_one_detector_serves_many_threads_and_sizes(crowd, threads):
    detector, images = (
        Detector(threads=threads),
        [crowd[: 90 + 37 * n, : 900 - 31 * n] for n in range(24)],
    )
    expected = [detector.detect(image) for image in images]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(detector.detect, images * 4)) == expected * 4


def test_the_threshold_only_filters(crowd):
    everything = Detector(threshold=0).detect(crowd)
    threshold = everything[len(everything) // 2].score
    kept = Detector(threshold=threshold).detect(crowd)
    assert kept == [face for face in everything if face.score >= threshold] != everything


@pytest.mark.parametrize(
    ("sizes", "count"), [((10, None), 1), ((95, 115), 1), ((140, None), 0), ((40, 70), 0)]
)
def test_size_limits(astronaut, sizes, count):
    assert len(Detector("default", *sizes).detect(astronaut)) == count


def test_regions(detector, astronaut):
    (whole,) = detector.detect(astronaut)
    near = Region(185, 80, 80, 80)
    (face,) = detector.detect(astronaut, regions=[near, near, Region(-50, -50, 20, 20)])
    assert abs(face.x - whole.x) + abs(face.y - whole.y) <= 3
    for regions in [], [Region(350, 300, 900, 900)], [replace(near, max_size=45)]:
        assert detector.detect(astronaut, regions=regions) == []


@pytest.mark.parametrize(
    "shape", [(0, 0), (0, 50, 3), (1, 1), (8, 9, 3), (1, 5000), (39, 39), (480, 640, 3)]
)
@pytest.mark.parametrize("level", [0, 128, 255])
def test_tiny_and_blank_images_have_no_faces(detector, shape, level):
    assert detector.detect(np.full(shape, level, np.uint8)) == []


@pytest.mark.parametrize("seed", range(40))
def test_random_shapes_strides_and_settings(astronaut, seed):
    """CI repeats this with Numba's bounds checks on."""
    rng = np.random.default_rng(seed)
    top, left, height, width = rng.integers(1, [150, 250, 400, 400])
    image = astronaut[top : top + height, left : left + width][
        :: rng.choice([1, 2]), :: rng.choice([1, -1, -2])
    ]
    detector = Detector(
        str(rng.choice(["default", "classic"])), rng.uniform(10, 60), None, 0, rng.integers(1, 4)
    )
    regions = [Region(*rng.integers(-99, 300, 4)) for _ in range(3)] if seed % 3 == 0 else None
    assert all(inside(face, image) for face in detector.detect(image, regions))
    assert 0 <= detector.classify(image[None, ..., 0])[0] <= 1


@pytest.mark.parametrize(
    ("image", "error", "words"),
    [
        (None, TypeError, "NumPy array of uint8, not NoneType"),
        (np.zeros((50, 50), np.float32), TypeError, "uint8.*not float32"),
        (np.zeros((3, 50, 50), np.uint8), ValueError, r"BGR.*\(3, 50, 50\)"),
        (np.zeros(50, np.uint8), ValueError, r"grey \(height, width\)"),
    ],
)
def test_wrong_images_say_what_is_expected(detector, image, error, words):
    with pytest.raises(error, match=words):
        detector.detect(image)


@pytest.mark.parametrize(
    "setting",
    [
        {"min_size": 2},
        {"min_size": "40"},
        {"max_size": 30},
        {"threshold": 50},
        {"threshold": np.nan},
        {"threads": 1.5},
        {"threads": 65},
    ],
)
def test_wrong_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Detector(**setting)


@pytest.mark.parametrize("model", ["default", "classic"])
@pytest.mark.parametrize("size", [None, (24, 24), (300, 300)])
def test_classify(model, size, astronaut):
    detector, grey = Detector(model), cv2.cvtColor(astronaut, cv2.COLOR_BGR2GRAY)
    face = detector.detect(grey)[0]
    dx, dy = round(face.width * detector.margin), round(face.height * detector.margin)
    patch = grey[face.y - dy : face.y + face.height + dy, face.x - dx : face.x + face.width + dx]
    patch = cv2.resize(patch, size, interpolation=cv2.INTER_AREA) if size else patch
    scores = detector.classify(np.stack([255 - patch[::-1], patch, patch * 0]))
    assert scores.dtype == np.float32
    assert scores[1] > scores[2]
    if model == "default":  # Pixels cannot be relied on to tell a negative on its head from a face.
        assert scores[[0, 2]].min() == 0 <= scores[[0, 2]].max() < 0.1 < 0.9 < scores[1]


def test_wrong_regions_are_named(detector, astronaut):
    with pytest.raises(TypeError, match="Region objects, not tuple"):
        detector.detect(astronaut, [(0, 0, 99, 99)])
    with pytest.raises(ValueError, match="finite"):
        Region(0, 0, np.inf, 99)


def test_classify_checks_its_patches(detector):
    assert detector.classify(np.zeros((0, 9, 9), np.uint8)).shape == (0,)
    with pytest.raises(ValueError, match=r"\(n, height, width\)"):
        detector.classify(np.zeros((9, 9), np.uint8))


def test_a_model_without_a_mixture_is_scored_by_its_committee(detector, astronaut):
    alone = Detector(replace(detector.model, mixture=None), threshold=0)
    assert holds(alone.detect(astronaut)[0], *FACE)


def test_import_and_help_load_nothing_heavy():
    code = """
import sys, facecue, facecue.cli.main, facecue_train.cli
for main in facecue.cli.main.main, facecue_train.cli.main:
    main(["--help"], standalone_mode=False)
assert not {"numba", "cv2", "numpy", "picamera2"} & set(sys.modules)
"""
    assert "detect" in subprocess.check_output([sys.executable, "-c", code], text=True)
