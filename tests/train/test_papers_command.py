import json
import shutil
import subprocess
import sys

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from facecue_train.errors import TrainingError
from facecue_train.papers import experiments, liu, meynet
from facecue_train.papers.command import reproduce

EYES_AND_MOUTH = [(13, 14), (27, 14), (15, 28), (25, 28)]


def texture(rng, side):
    coarse = rng.integers(60, 256, (side // 5, side // 5), np.uint8)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def cartoon(rng):
    face = texture(rng, 40) // 4 + 150
    for point in EYES_AND_MOUTH:
        cv2.circle(face, point, int(rng.integers(4, 6)), 0, -1)
    return face


def write_coco(path, pictures, labels):
    images = [{"id": n, "file_name": f"{path.stem}-{n}.png"} for n in range(len(pictures))]
    for image, picture in zip(images, pictures, strict=True):
        cv2.imwrite(str(path.parent / image["file_name"]), picture)
        image["height"], image["width"] = picture.shape
    annotations = [{"id": n, "category_id": 1, **label} for n, label in enumerate(labels)]
    categories = [{"id": 1, "name": "face"}]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    path.write_text(json.dumps(coco))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    for name in "eval", "train":
        (folder / name).mkdir()
    makers = {"face": lambda: cartoon(rng), "nonface": lambda: texture(rng, 40)}
    arrays = {
        f"{part}_{kind}": np.array([cv2.resize(make(), (19, 19)) for _ in range(300)])
        for part in ("train", "test")
        for kind, make in makers.items()
    }
    np.savez(folder / "eval/cbcl.npz", **arrays)
    points = [*EYES_AND_MOUTH[:2], (20, 21), *EYES_AND_MOUTH[2:]]
    labels = [
        {
            "image_id": sheet,
            "bbox": [left + 4, 4, 32, 32],
            "keypoints": [value for x, y in points for value in (left + x, y, 2)],
        }
        for sheet in range(2)
        for left in range(0, 4000, 40)
    ]
    sheets = [np.hstack([cartoon(rng) for _ in range(100)]) for _ in range(2)]
    write_coco(folder / "train/faces.json", sheets, labels)
    write_coco(folder / "train/scenes.json", [texture(rng, 100) for _ in range(2)], [])
    return folder


@pytest.fixture
def data(original, tmp_path, monkeypatch):
    monkeypatch.setattr(experiments, "LIU", liu.Protocol(40, (10, 20, 40), 20, 40, 2, 1))
    monkeypatch.setattr(experiments, "MEYNET", meynet.Protocol(100, 100, 100, 50, 400, 100, 30))
    return shutil.copytree(original, tmp_path / "data")


def run(data, *options):
    arguments = [str(data), "--out", str(data.parent / "out"), *options]
    return CliRunner().invoke(reproduce, arguments, catch_exceptions=False)


def cells(report, name):
    line = next(line for line in report.splitlines() if line.startswith(f"| {name} |"))
    return line.split(" | ")[1:]


def test_liu_needs_only_cbcl_and_resumes(data):
    shutil.rmtree(data / "train")
    out = data.parent / "out"
    assert str(out / "liu.md") in run(data, "--paper", "liu").output
    report = (out / "liu.md").read_text("utf-8")
    for name in "SVM", "SVDD", "Kernel PCA", "Committee":
        area = cells(report.split("| Experiment C |")[1], name)[3]
        assert float(area) > 0.95
    for name in "liu-one-svdd.png", "liu-committee.png":
        assert name in report
        assert cv2.imread(str(out / name)).std() > 10

    kept = (out / "liu-draw-1.pickle").stat().st_mtime_ns
    (out / "liu-draw-2.pickle").unlink()
    run(data, "--paper", "liu")
    assert (out / "liu-draw-1.pickle").stat().st_mtime_ns == kept
    again = (out / "liu.md").read_text("utf-8")
    assert again.split("CPU time")[0] == report.split("CPU time")[0]
    with pytest.raises(TrainingError, match="differs in its seed"):
        run(data, "--paper", "liu", "--seed", "1")


def test_meynet_reports_every_method_with_and_without_dffs(data):
    assert run(data, "--paper", "meynet").exit_code == 0
    report = (data.parent / "out/meynet.md").read_text("utf-8")
    for method in "Mixture, random", "Mixture, k-means", "Single SVM":
        rates, without = (
            sum(map(float, cells(report, name)[0].split(" / ")))
            for name in (method, f"{method}, no DFFS")
        )
        assert rates > 195 > without  # The cartoons differ from their background mainly in DFFS.
    assert report.count("| First layer") == 10


def test_a_wrong_folder_is_named_before_any_work(data):
    with pytest.raises(TrainingError, match=r"no eval/cbcl\.npz and no train/faces\.json"):
        run(data / "train")
    assert not (data / "out").exists()
    assert run(data / "nowhere").exit_code == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: arrays.pop("test_face"), "has no array test_face"),
        (lambda arrays: arrays.update(test_face=arrays["test_face"][:5]), "n at least 20"),
        (lambda arrays: arrays.update(test_face=arrays["test_face"] / 255), "is float64"),
        (lambda arrays: arrays.update(test_face=arrays["test_face"][:, 1:]), r"\(300, 18, 19\)"),
    ],
)
def test_wrong_arrays_are_named(data, change, message):
    with np.load(data / "eval/cbcl.npz") as archive:
        arrays = dict(archive)
    change(arrays)
    np.savez(data / "eval/cbcl.npz", **arrays)
    with pytest.raises(TrainingError, match=message):
        run(data)


@pytest.mark.parametrize("length", [0, 5000])
def test_a_truncated_archive_is_named(data, length):
    path = data / "eval/cbcl.npz"
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(TrainingError, match=r"cbcl\.npz cannot be read"):
        run(data)


def test_too_few_faces_are_counted(data, monkeypatch):
    monkeypatch.setattr(experiments, "MEYNET", meynet.Protocol())
    with pytest.raises(TrainingError, match=r"100 clear frontal faces.*needs 8256"):
        run(data, "--paper", "meynet")


@pytest.mark.parametrize("length", [None, 0, 2000])
def test_a_missing_or_damaged_photo_is_named(data, length):
    path = data / "train/scenes-1.png"
    if length is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(TrainingError, match=r"scenes-1\.png"):
        run(data, "--paper", "meynet")


def test_the_command_alone_loads_nothing_heavy():
    code = "import sys, facecue_train.papers.command; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "cv2", "sklearn", "matplotlib"} & set(loaded)
