"""A folder of face crops, and nothing else."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.training import figures, save_crops
from facecue import Detector
from facecue.model.file import load_model, write_model
from facecue.model.parts import Descriptor
from facecue_train.boxes import overlaps, to_squares
from facecue_train.datasets.crops import label_crops
from facecue_train.datasets.photos import Photo
from tests.train.pictures import clutter, exported, false_per_picture, portrait, share_found, train


def write_crops(folder, count, padding=0.25):
    """Returns each face's box in its crop."""
    folder.mkdir(exist_ok=True)
    rng, boxes = np.random.default_rng(0), []
    for n in range(count):
        picture, (x, y, width, height) = portrait(rng)
        left, top = max(x - round(padding * width), 0), max(y - round(padding * height), 0)
        crop = picture[top : 2 * y + height - top, left : 2 * x + width - left]
        cv2.imwrite(str(folder / f"{n:03}.jpg"), crop)
        boxes.append([x - left, y - top, width, height])
    return np.array(boxes)


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    write_crops(folder := tmp_path_factory.mktemp("crops"), 120)
    return folder


def test_faces_alone_give_a_working_model_without_pytorch(crops, tmp_path):
    program = "import sys; from facecue_train.cli import main; main(standalone_mode=False)"
    program += "; sys.exit('torch' in sys.modules)"
    arguments = "fit", "--faces", crops, "--out", tmp_path / "run"
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
    detector, base = Detector(exported(tmp_path / "run")), load_model("default")
    assert detector.model.mixture is None
    assert detector.margin == base.margin
    np.testing.assert_equal(detector.model.cascade.leaves, base.cascade.leaves)
    assert share_found(detector) > 0.8
    assert false_per_picture(detector) < 0.1


def test_real_crops_beat_the_cascade_and_give_a_sensible_threshold(shared_data, tmp_path):
    save_crops(shared_data, tmp_path / "crops", 3000)
    train("fit", "--faces", tmp_path / "crops", "--out", tmp_path / "run")
    labelled = shared_data / "eval/wider.json"
    found = figures(exported(tmp_path / "run"), labelled, tmp_path, "recall", "threshold")
    assert found["recall"] > found["recall_of_cascade_alone"] + 3
    assert found["threshold_recall"] > 85
    assert found["threshold_false_per_image"] < 0.2


def test_pixels_follow_the_base_and_its_framing(crops, tmp_path):
    classic = load_model("classic")
    look = replace(classic.looks[0], descriptor=Descriptor(classic.looks[0].descriptor.side, 15))
    with (tmp_path / "base.npz").open("wb") as file:
        write_model(replace(classic, looks=(look,)), file)
    train("fit", "--faces", crops, "--base", tmp_path / "base.npz", "--out", tmp_path / "run")
    detector = Detector(exported(tmp_path / "run"))
    assert vars(detector.model.looks[0].descriptor) == vars(look.descriptor)
    assert share_found(Detector(detector.model, threshold=0.01)) > 0.7
    assert false_per_picture(detector) < 0.3


@pytest.mark.parametrize("padding", [0, 0.25, 0.6])
def test_the_face_is_found_in_any_framing(tmp_path, padding):
    boxes = write_crops(tmp_path, 20, padding)
    photos, problems = label_crops(
        list(map(Photo, sorted(tmp_path.iterdir()))), load_model("default")
    )
    found = to_squares(np.concatenate([photo.boxes for photo in photos]))
    assert not problems
    assert np.median(overlaps(found, to_squares(boxes)).diagonal()) > 0.7


def test_a_face_that_the_base_misses_gets_the_usual_box(tmp_path):
    write_crops(tmp_path, 20)
    cv2.imwrite(str(tmp_path / "hidden.png"), np.zeros((150, 150), np.uint8))
    photos, _ = label_crops(list(map(Photo, sorted(tmp_path.iterdir()))), load_model("default"))
    np.testing.assert_allclose(photos[-1].boxes, [[25, 25, 100, 100]], atol=12)


def test_too_few_faces_are_refused_and_the_folder_serves_again(tmp_path):
    command = (
        "fit",
        "--faces",
        tmp_path / "crops",
        "--descriptor",
        "pixels",
        "--out",
        tmp_path / "run",
    )
    write_crops(tmp_path / "crops", 30)
    assert "has 30 faces" in train(*command, status=1)

    write_crops(tmp_path / "crops", 70)
    (tmp_path / "crops/cut.jpg").write_bytes((tmp_path / "crops/000.jpg").read_bytes()[:900])
    output = train(*command, status=1)
    assert "cut.jpg: it is truncated" in output
    assert "left out: 1," in output
    assert "cut.jpg" in (tmp_path / "run/left-out.txt").read_text()
    assert load_model(exported(tmp_path / "run")).record["faces"] == 70


def test_copies_of_one_face_are_refused(tmp_path):
    write_crops(folder := tmp_path / "crops", 1)
    face = cv2.imread(str(folder / "000.jpg"))
    for quality in range(30, 100):
        cv2.imwrite(str(folder / f"{quality}.jpg"), face, [cv2.IMWRITE_JPEG_QUALITY, quality])
    assert "copies of only" in train("fit", "--faces", folder, "--out", tmp_path / "run", status=1)


def test_pictures_of_other_things_are_refused(tmp_path):
    rng = np.random.default_rng(0)
    for n in range(60):
        cv2.imwrite(str(tmp_path / f"{n}.png"), clutter(rng))
    output = train("fit", "--faces", tmp_path, "--out", tmp_path / "run", status=1)
    assert "of the 60 images without labels" in output


def test_filters_cannot_be_learnt_from_faces_alone(crops, tmp_path):
    options = "--base", "classic", "--descriptor", "learned", "--out", tmp_path
    assert "add --scenes" in train("fit", "--faces", crops, *options, status=1)
