import cv2
import numpy as np
import pytest

from facecue import opencv
from facecue.capture.images import read_image
from facecue.opencv import CascadeClassifier

NAME = "haarcascade_frontalface_default.xml"
CALLS = [
    ("detectMultiScale", (), {}),
    ("detectMultiScale", (1.3, 5), {}),
    ("detectMultiScale", (1.1, 4, 0, (30, 30), (400, 400)), {}),
    (
        "detectMultiScale",
        (),
        {"minNeighbors": 5, "minSize": (30, 30), "flags": cv2.CASCADE_SCALE_IMAGE},
    ),
    ("detectMultiScale", (), {"minNeighbors": 5, "minSize": None, "maxSize": (0, 50)}),
    ("detectMultiScale", (), {"minSize": (60, 60), "maxSize": (300, 300)}),
    ("detectMultiScale2", (), {"scaleFactor": 1.1, "minNeighbors": 5}),
    ("detectMultiScale3", (1.1, 5), {"outputRejectLevels": True}),
]


@pytest.fixture(scope="module")
def ours():
    return CascadeClassifier(cv2.data.haarcascades + NAME)


def outline(result):
    return (
        (result.dtype, result.shape[1:])
        if isinstance(result, np.ndarray)
        else tuple(map(outline, result))
    )


@pytest.mark.skipif(not hasattr(cv2, "CascadeClassifier"), reason="needs OpenCV 4")
@pytest.mark.parametrize(("method", "args", "keywords"), CALLS)
def test_the_same_calls_give_what_opencv_gives(ours, photos, astronaut, method, args, keywords):
    theirs, grey = (
        cv2.CascadeClassifier(cv2.data.haarcascades + NAME),
        read_image(photos / "hopper.jpg"),
    )
    for image in astronaut[:300], grey, cv2.UMat(grey), grey * 0, None:
        results = [
            getattr(classifier, method)(image, *args, **keywords) for classifier in (ours, theirs)
        ]
        assert outline(results[0]) == outline(results[1])
        boxes = [result if method == "detectMultiScale" else result[0] for result in results]
        for box in boxes[0]:
            assert box[2] == box[3]
            assert np.abs(box - boxes[1]).max(axis=1).min() < 0.17 * box[2]


def test_a_tutorials_script_runs(ours, astronaut):
    grey = cv2.cvtColor(astronaut, cv2.COLOR_BGR2GRAY)
    faces = ours.detectMultiScale(
        grey, scaleFactor=1.1, minNeighbors=5, minSize=(30, 30), flags=cv2.CASCADE_SCALE_IMAGE
    )
    ((x, y, w, h),) = faces
    cv2.rectangle(astronaut, (x, y), (x + w, y + h), (0, 255, 0), 2)
    assert (faces.dtype, w) == (np.int32, h)
    assert x < 225 < x + w
    assert ours.detectMultiScale(grey * 0) == ()


def test_counts_say_which_min_neighbors_drops_a_face(ours, astronaut):
    _, (count,) = ours.detectMultiScale2(astronaut)
    assert [len(ours.detectMultiScale(astronaut, 1.1, n)) for n in (count - 1, count)] == [1, 0]


@pytest.mark.parametrize("limit", range(70, 150, 8))
def test_sizes_hold_exactly(ours, astronaut, limit):
    above = [w for _, _, w, _ in ours.detectMultiScale(astronaut, minSize=(limit, limit))]
    below = [w for _, _, w, _ in ours.detectMultiScale(astronaut, maxSize=(limit, limit))]
    assert max(below, default=0) <= limit <= min(above, default=limit)
    assert above or below or 95 < limit < 120


def test_a_square_on_a_cut_face_stays_inside(ours, astronaut):
    ((x, y, w, h),) = ours.detectMultiScale(astronaut[80:170, 185:])
    assert min(x, y) >= 0
    assert y + h <= 90 == w


@pytest.mark.parametrize(
    "name",
    [
        "/usr/share/opencv4/haarcascades/" + NAME,
        r"C:\cv\HaarCascade_FrontalFace_Alt2.XML",
        "haarcascade_profileface.xml",
        "lbpcascade_frontalface_improved.xml",
        "classic",
    ],
)
def test_face_cascades_load_without_their_files(name):
    classifier = CascadeClassifier()
    assert classifier.empty()
    assert classifier.load(name)
    assert not classifier.empty()


@pytest.mark.parametrize(
    "kind", ["eye", "smile", "fullbody", "frontalcatface", "russian_plate_number"]
)
def test_other_cascades_are_refused(kind):
    with pytest.raises(ValueError, match=f"only human faces.*{kind}"):
        CascadeClassifier(f"haarcascade_{kind}.xml")


def test_misuse_raises_opencvs_error(ours, astronaut):
    with pytest.raises(cv2.error, match="empty"):
        CascadeClassifier().detectMultiScale(astronaut)
    with pytest.raises(cv2.error, match="scaleFactor"):
        ours.detectMultiScale(astronaut, 1.0)


def test_the_flags_are_opencvs():
    names = [name for name in dir(cv2) if name.startswith("CASCADE_")]
    assert sorted(getattr(opencv, name) for name in names) == [1, 2, 4, 8]
    assert all(getattr(opencv, name) == getattr(cv2, name) for name in names)
