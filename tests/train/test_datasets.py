"""Annotation files as tools and people save them."""

import json
import os
import shutil
from contextlib import suppress

import cv2
import numpy as np
import pytest
from PIL import Image

from facecue_train.datasets.photos import MOST_FRAMES, Problems
from facecue_train.datasets.sources import read_sources
from facecue_train.errors import TrainingError
from tests.capture.clips import write_clip
from tests.train.pictures import HEIGHT, WIDTH, coco

LABELLED = {
    "a.jpg": [[10.5, 20.25, 40, 50], [130, 100, 50, 40]],  # The second reaches past two edges.
    "b é.jpg": [[-6, 8, 30, 36]],
    "c.jpg": [],
}


def write_coco(folder, labelled, size=(WIDTH, HEIGHT)):
    content = coco(labelled)
    for image in content["images"]:
        image["width"], image["height"] = size
    (folder / "all.json").write_text(json.dumps(content, indent=1, ensure_ascii=False), "utf-8")


def write_voc(folder, labelled, size=(WIDTH, HEIGHT)):
    for name, boxes in labelled.items():
        objects = "".join(
            f"<object><name>face</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>\n"
            f"<xmax>{x + width}</xmax><ymax>{y + height}</ymax></bndbox></object>\n"
            for x, y, width, height in boxes
        )
        (folder / name).with_suffix(".xml").write_text(
            f'<?xml version="1.0"?>\n<annotation><filename>{name}</filename>\n'
            f"<size><width>{size[0]}</width><height>{size[1]}</height></size>\n"
            f"{objects}</annotation>\n",
            "utf-8",
        )


def write_yolo(folder, labelled, size=(WIDTH, HEIGHT)):
    for name, boxes in labelled.items():
        rows = [np.array([x + w / 2, y + h / 2, w, h]) / (size * 2) for x, y, w, h in boxes]
        lines = (f"0 {' '.join(map(str, row))}\n" for row in rows)
        (folder / name).with_suffix(".txt").write_text("".join(lines))


WRITERS = {"coco": write_coco, "voc": write_voc, "yolo": write_yolo}
every_format = pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "set").mkdir()
    for name in LABELLED:
        Image.new("L", (WIDTH, HEIGHT)).save(folder / name)
    return folder


def read(path, labels=()):
    """The boxes by image name, and the problems."""
    photos = read_sources([path], problems := Problems(), labels)
    return {p.path.name.lower(): p.boxes.round(6).tolist() for p in photos}, problems


def label_files(folder):
    return [path for path in sorted(folder.iterdir()) if path.suffix != ".jpg"]


def rewrite(folder, change):
    for path in label_files(folder):
        path.write_bytes(change(path.read_bytes()))


def upper_case_endings(folder):
    for path in list(folder.iterdir()):
        path.rename(path.with_suffix(path.suffix.upper()))


def shelve(folder, images="images/train", labels="labels/train"):
    for path in list(folder.iterdir()):
        os.renames(path, folder / (images if path.suffix == ".jpg" else labels) / path.name)


def windows_paths(folder):
    start = b"C:\\\\Users\\\\me\\\\shots\\\\"
    rewrite(folder, lambda text: text.replace(b'"file_name": "', b'"file_name": "' + start))
    rewrite(folder, lambda text: text.replace(b"<filename>", b"<filename>C:\\shots\\"))


def mac_litter(folder):
    for path in list(folder.iterdir()):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7")


HABITS = {
    "clean": lambda folder: None,
    "bom": lambda folder: rewrite(folder, lambda text: b"\xef\xbb\xbf" + text),
    "crlf": lambda folder: rewrite(folder, lambda text: text.replace(b"\n", b"\r\n")),
    "blank lines": lambda folder: rewrite(folder, lambda t: b"\n" + t.replace(b"\n", b" \n\n")),
    "upper case": upper_case_endings,
    "windows paths": windows_paths,
    "shelves": shelve,
    "other shelves": lambda folder: shelve(folder, "photos", "export"),
    "mac": mac_litter,
}


@every_format
@pytest.mark.parametrize("habit", HABITS)
def test_files_as_people_save_them_give_the_clean_result(folder, write, habit):
    write(folder, LABELLED)
    HABITS[habit](folder)
    assert read(folder) == (LABELLED, [])


@pytest.mark.parametrize("named", ["images", "labels", "images/train", "labels/train", "data.yaml"])
def test_any_part_of_a_yolo_set_names_the_whole(folder, named):
    write_yolo(folder, LABELLED)
    shelve(folder)
    (folder / "data.yaml").write_text("names: [face]")
    (folder / "labels/train/c.txt").unlink()
    assert read(folder / named) == (LABELLED, [])


@every_format
def test_a_missing_image_is_named_and_not_taken_from_another_folder(folder, write):
    shutil.copytree(folder, folder / "other")
    (folder / "a.jpg").unlink()
    write(folder, LABELLED)
    found, problems = read(folder)
    assert not found.get("a.jpg")
    (problem,) = problems
    assert "missing" in problem
    assert any(name in problem for name in ("a.jpg", "a.xml", "a.txt"))


@every_format
@pytest.mark.parametrize("bad", [[10, 10, -20, 30], [900, 10, 20, 30], [77, 10, 20, float("inf")]])
def test_a_bad_row_is_named_and_its_photo_gives_no_background(folder, write, bad):
    write(folder, {**LABELLED, "a.jpg": [LABELLED["a.jpg"][0], bad, LABELLED["a.jpg"][1]]})
    rewrite(folder, lambda text: text.replace(b"Infinity", b'"tall"'))
    found, (problem,) = read(folder)
    assert found == LABELLED
    assert problem.startswith(str(folder))
    assert " 2: " in problem
    assert [photo.complete for photo in read_sources([folder], Problems())] == [False, True, True]


@every_format
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_boxes_stay_on_the_face_in_every_exif_orientation(tmp_path, write, orientation, suffix):
    upright = np.zeros((HEIGHT, WIDTH), np.uint8)
    upright[16:64, 24:56] = 255
    undo = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # Members of Image.Transpose.
    stored = Image.fromarray(upright)
    stored = stored.transpose(undo[orientation]) if orientation > 1 else stored
    (exif := Image.Exif())[0x0112] = orientation
    stored.convert("RGB").save(tmp_path / f"a.{suffix}", exif=exif)
    frames = [(list(cv2.boundingRect(upright)), (WIDTH, HEIGHT))]
    if orientation > 4 and write is not write_yolo:  # As a tool that ignores EXIF labels it.
        frames.append((list(cv2.boundingRect(np.asarray(stored))), stored.size))
    for box, size in frames:
        write(tmp_path, {f"a.{suffix}": [box]}, size)
        (photo,) = read_sources([tmp_path], Problems())
        ((_, pixels),) = photo.pictures()
        assert photo.boxes.round(6).tolist() == [list(cv2.boundingRect(pixels // 128))]
        assert photo.boxes.round(6).tolist() == [[24, 16, 32, 48]]


@pytest.mark.parametrize("write", [write_coco, write_voc])
def test_labels_follow_a_resized_photo_but_not_a_cropped_one(folder, write):
    write(folder, LABELLED)
    Image.new("L", (2 * WIDTH, 2 * HEIGHT)).save(folder / "b é.jpg")
    Image.new("L", (100, 100)).save(folder / "a.jpg")
    found, (problem,) = read(folder)
    assert found == {"b é.jpg": [[-12, 16, 60, 72]], "c.jpg": []}
    assert problem.endswith("a.jpg: it has 100x100 pixels, but its labels are for 160x128")


@pytest.mark.parametrize(
    "text",
    [
        "0\t0.5\t0.5\t0.25\t0.5",
        "0,0.5,0.5,0.25,0.5",
        "0, .5, .5, .25, .5",
        "0;0,5;0,5;0,25;0,5",
        "class x y w h\n# checked\n0 0.5 0.5 0.25 0.5 0.9",
        "0.000e+00 5.0e-01 5.0e-01 2.5e-01 5.0e-01",
    ],
)
def test_yolo_rows_as_they_are_typed(folder, text):
    (folder / "a.txt").write_text(text)
    assert read(folder / "a.txt") == ({"a.jpg": [[60, 32, 40, 64]]}, [])


def test_yolo_images_that_wait_for_labels_are_not_face_free(folder):
    shutil.copytree(folder, folder / "run")
    (folder / "run/settings.json").write_text('{"seed": 0, "base": null}')
    (folder / "a.txt").write_text("0 .5 .5 .5 .5")
    assert list(read(folder)[0]) == ["a.jpg"]
    (folder / "c.txt").touch()
    assert sorted(read(folder)[0]) == sorted(LABELLED)


def test_several_classes_need_a_name_or_a_choice(folder):
    (folder / "a.txt").write_text("0 .5 .5 .5 .5\n1 .5 .5 .25 .5\n")
    with pytest.raises(TrainingError, match=r"'0' \(1\), '1' \(1\).*--label"):
        read(folder)
    assert read(folder, ["0"])[0]["a.jpg"] == [[40, 32, 80, 64]]
    (folder / "classes.txt").write_text("dog\nFace\n")
    assert read(folder)[0]["a.jpg"] == [[60, 32, 40, 64]]
    (folder / "classes.txt").write_text("face\nmasked face\n")
    with pytest.raises(TrainingError, match="--label"):
        read(folder)
    assert len(read(folder, ["face", "Masked face"])[0]["a.jpg"]) == 2


def test_crowds_landmarks_and_numbers_as_text_in_coco(folder):
    content = coco(LABELLED)
    first, second, _ = content["annotations"]
    first.update(image_id="0", bbox=["10", "20", "40", "50"], keypoints=[20, 30, 2] * 4 + [0] * 3)
    second.update(iscrowd=True)
    content["annotations"].append({"image_id": 9, "bbox": [1, 2, 3, 4]})
    (folder / "all.json").write_text(json.dumps(content))
    photo = read_sources([folder / "all.json"], problems := Problems())[0]
    assert (photo.boxes.tolist(), photo.ignored.tolist()) == ([[10, 20, 40, 50]], [second["bbox"]])
    np.testing.assert_equal(photo.landmarks, [[[20, 30]] * 4 + [[np.nan] * 2]])
    assert problems == [f"{folder / 'all.json'}, annotation 4: no image has the id '9'"]


@pytest.mark.parametrize("name", ["a.json", "boxes.csv", "annotations.xml"])
def test_labels_in_another_format_do_not_make_photos_face_free(folder, name):
    (folder / name).write_text("<annotations>")
    with pytest.raises(TrainingError, match=f"{name} is not COCO, Pascal VOC or YOLO"):
        read(folder)


def test_a_long_clip_gives_frames_from_start_to_end(tmp_path):
    write_clip(tmp_path / "yard.avi", [np.full((32, 48, 3), n // 3, np.uint8) for n in range(600)])
    (tmp_path / "yard.avi").rename(tmp_path / "YARD.AVI")
    (clip,) = read_sources([tmp_path], Problems())
    levels = [pixels.mean() for _, pixels in clip.pictures()]
    assert MOST_FRAMES / 2 < len(levels) <= MOST_FRAMES
    np.testing.assert_allclose(levels, np.linspace(0, 199, len(levels)), atol=3)


@every_format
def test_damaged_files_give_sound_boxes_or_a_message(folder, write):
    write(folder, LABELLED)
    path, rng, boxes = label_files(folder)[0], np.random.default_rng(0), 0
    clean = path.read_bytes()
    scraps = [b"", b"-", b"1e999", b"nan", b"null", b"\xff", b"\0", b'"', b"<", b" 7 ", b"\n", b"0"]
    for _ in range(300):
        start = rng.integers(len(clean))
        scrap = scraps[rng.integers(len(scraps))]
        path.write_bytes(clean[:start] + scrap + clean[start + rng.integers(6) :])
        with suppress(TrainingError):
            for photo in read_sources([folder], Problems()):
                assert np.isfinite(photo.boxes).all()
                assert ((photo.boxes[:, 2:] > 0) & (photo.boxes[:, :2] < (WIDTH, HEIGHT))).all()
                boxes += len(photo.boxes)
    assert boxes > 50
