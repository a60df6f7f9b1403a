import json
import re
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np
import pytest

from facecue import Detector
from facecue_train.datasets.photos import Photo
from facecue_train.evaluation.judging import Curve, Truth
from tests.train.pictures import clutter, coco, portrait, sample, train

NAME = "<img src=x onerror=alert(1)>\"'&amp; {{ 7 }} é"


def test_detections_are_judged_by_the_rules():
    boxes = np.array([[0, 0, 50, 50], [100, 0, 50, 50], [200, 0, 39, 39]], float)
    truth = Truth(Photo(Path("a.jpg"), boxes, ignored=np.array([[300.0, 0, 60, 60]])), 40)
    found = [
        (25, 25, 50, 0.6),  # A second detection of the first face is false.
        (30, 25, 50, 0.9),
        (220, 20, 40, 0.8),  # On a small face,
        (330, 30, 50, 0.8),  # on a crowd,
        (500, 25, 31, 0.8),  # or too small: none counts.
        (160, 25, 50, 0.7),  # Too far from the second face.
    ]
    verdict = truth.judge(np.array(found))
    assert verdict.scores.tolist() == [0.9, -np.inf]
    assert verdict.overlaps == pytest.approx([45 / 55, 0])
    assert verdict.false[:, 3].tolist() == [0.7, 0.6]


def test_recall_counts_a_tie_against_the_model():
    curve = Curve(np.array([0.9, 0.7, 0.5, -np.inf]), np.array([0.8, 0.5]), images=10)
    assert [curve.recall(rate) for rate in (0, 0.1, 0.2)] == [25, 50, 75]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags = "", []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """Eight faces, a box on a blank picture, a face with no box, and a missing image."""
    folder, rng = tmp_path_factory.mktemp("set"), np.random.default_rng(0)
    pictures = {f"{n}.png": portrait(rng) for n in range(8)}
    pictures[f"{NAME} blank.png"] = np.zeros_like(clutter(rng)), [20, 20, 90, 90]
    pictures[f"{NAME} unlabelled.png"] = pictures["0.png"][:1]
    for name, (pixels, *_) in pictures.items():
        cv2.imwrite(str(folder / name), pixels)
    boxes = {name: rest for name, (_, *rest) in pictures.items()}
    (folder / "labels.json").write_text(json.dumps(coco({**boxes, "<b>gone.png": []})))
    return folder


def test_the_report_has_the_figures_and_keeps_names_as_text(labelled, tmp_path):
    output = train(
        "evaluate", "default", labelled, "--json", "--out", tmp_path / "r.html", status=1
    )
    figures = json.loads(re.search(r'^\{"images".*', output, re.MULTILINE)[0])
    assert (figures["images"], figures["faces"], figures["left_out"]) == (10, 9, 1)
    assert figures["threshold_recall"] == figures["stages"][-1]["faces_left"] == 88.89
    assert figures["threshold_false_per_image"] == 0.1
    assert figures["sizes"][-1] == {"from": 80, "to": 112, "faces": 1, "recall": 0}
    assert all(stage["milliseconds"] > 0 for stage in figures["stages"])
    assert sum(figures["acceptances"][-1]) / 10 == figures["stages"][-2]["out_per_image"]

    page = Page(tmp_path / "r.html")
    misses, false = page.text.split("The worst misses")[1].split("The worst false detections")
    assert f"{NAME} blank.png" in misses
    assert f"{NAME} unlabelled.png" in false
    assert "<b>gone.png" in page.text
    assert "88.9%" in page.text
    assert not {tag for tag, _ in page.tags} & {"script", "link"}
    assert all(a["src"].startswith("data:image/") for tag, a in page.tags if tag == "img")


def test_photos_without_labels_count_as_face_free(photos, tmp_path):
    output = train(
        "evaluate",
        "classic",
        photos / "hopper.jpg",
        photos / "coffee.jpg",
        "--out",
        tmp_path / "r.html",
    )
    false = [Detector("classic").detect(sample(name)) for name in ("hopper", "coffee")]
    assert f"{sum(map(len, false)) / 2:.3f}  false detections an image" in output
    assert "recall" not in output
    assert "hopper.jpg" in Page(tmp_path / "r.html").text
