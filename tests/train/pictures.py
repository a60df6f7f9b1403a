"""Small data sets made from the sample photos, and running the command on them."""

import json
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from click.testing import CliRunner

from facecue.capture.images import read_image
from facecue_train.cli import main

PHOTOS = Path(__file__).parents[2] / "examples/photos"
PORTRAITS = {"astronaut": (224, 120, 104), "hopper": (265, 222, 205)}  # Centre and size.
WIDTH, HEIGHT = 160, 128


@cache
def sample(name):
    return read_image(PHOTOS / f"{name}.jpg")


def train(*arguments, status=0):
    """Run `facecue-train`, check its exit status, and return all that it wrote."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def exported(run):
    path = run.with_suffix(".npz")
    train("export", run, path)
    return path


def _view(image, centre, scale, angle, place, rng):
    matrix = cv2.getRotationMatrix2D(tuple(map(float, centre)), angle, scale)
    matrix[:, 2] += np.subtract(place, centre)
    smooth = cv2.GaussianBlur(image, (0, 0), 0.35 / scale)
    view = cv2.warpAffine(smooth, matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
    light = cv2.resize(rng.uniform(0.6, 1.2, (4, 5)), (WIDTH, HEIGHT))
    return (view * light).clip(0, 255).astype(np.uint8)


def portrait(rng):
    """A picture with one face, turned and lit at random, and the face's box."""
    name = rng.choice(list(PORTRAITS))
    *centre, own = PORTRAITS[name]
    size, x, y = rng.integers((22, 25, 23), (30, 55, 41)) * 2
    picture = _view(sample(name), centre, size / own, rng.uniform(-14, 14), (x, y), rng)
    return picture, [int(x - size // 2 + 2), int(y - size // 2 - 2), int(size - 4), int(size + 4)]


def clutter(rng):
    """A picture with no face."""
    image = sample(rng.choice(["chelsea", "coffee"]))
    centre = rng.uniform(0.3, 0.7, 2) * image.shape[::-1]
    return _view(image, centre, rng.uniform(0.3, 1), rng.uniform(0, 360), (80, 64), rng)


def coco(labelled):
    """The COCO form of {file name: boxes}."""
    images = [
        {"id": n, "file_name": name, "width": WIDTH, "height": HEIGHT}
        for n, name in enumerate(labelled)
    ]
    labels = [
        {"image_id": n, "category_id": 1, "bbox": box, "iscrowd": 0}
        for n, boxes in enumerate(labelled.values())
        for box in boxes
    ]
    return {"images": images, "annotations": labels, "categories": [{"id": 1, "name": "face"}]}


def write_set(folder, portraits, others, seed):
    """Write pictures with a face and without, and return their COCO file."""
    folder.mkdir(parents=True)
    rng, labelled = np.random.default_rng(seed), {}
    for n in range(portraits + others):
        picture, *boxes = portrait(rng) if n < portraits else [clutter(rng)]
        cv2.imwrite(str(folder / f"{n}.png"), picture)
        labelled[f"{n}.png"] = boxes
    (folder / "labels.json").write_text(json.dumps(coco(labelled)))
    return folder / "labels.json"


def share_found(detector, seed=99):
    """The share of fresh portraits whose best detection is on the face."""
    rng, found = np.random.default_rng(seed), []
    for picture, (x, y, width, height) in (portrait(rng) for _ in range(40)):
        centres = [(f.x + f.width / 2, f.y + f.height / 2) for f in detector.detect(picture)[:1]]
        found.append(any(np.hypot(u - x - width / 2, v - y - height / 2) < 12 for u, v in centres))
    return np.mean(found)


def false_per_picture(detector, seed=99):
    rng = np.random.default_rng(seed)
    return np.mean([len(detector.detect(clutter(rng))) for _ in range(40)])
