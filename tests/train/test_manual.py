"""The commands of docs/training.md, on small data under the names that it uses."""

import shlex
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from facecue.cli.main import main
from facecue_train import mining
from tests.capture.clips import write_clip
from tests.test_docs import blocks
from tests.train.pictures import PHOTOS, clutter, portrait, train, write_set


def commands(start):
    """The lines, as words, of the block that begins so."""
    (block,) = (each for each in blocks("docs/training.md", "sh") if each.startswith(start))
    return [shlex.split(line, comments=True) for line in block.splitlines()]


def run(*starts):
    for program, *arguments in (line for start in starts for line in commands(start)):
        if program == "facecue-train":
            train(*arguments)
        else:
            assert ": 1 face" in CliRunner().invoke(main, arguments).output


@pytest.fixture(autouse=True)
def workstation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_set(Path("photos-that-it-has-not-seen"), 5, 5, 2)
    shutil.copy(PHOTOS / "hopper.jpg", "photo.jpg")


def test_faces_alone(tiny_recipes):
    rng = np.random.default_rng(0)
    Path("crops").mkdir()
    for n, (picture, (x, y, width, height)) in enumerate(portrait(rng) for _ in range(150)):
        cv2.imwrite(f"crops/{n}.png", picture[y - 8 : y + height + 8, x - 8 : x + width + 8])
    run("facecue-train fit --faces crops", "facecue-train export")


def test_labelled_photos(tiny_recipes, monkeypatch):
    monkeypatch.setattr(mining, "MIN_FALSE_CANDIDATES", 20)  # The sample photos hold few.
    write_set(Path("dataset"), 100, 100, 3)
    run("facecue-train fit --base", "facecue-train export")


def test_evaluating():
    write_set(Path("dataset"), 5, 5, 0)
    run("facecue-train evaluate")
    assert "<html" in Path("report.html").read_text()


def test_adapting():
    rng = np.random.default_rng(0)
    Path("false-snapshots").mkdir()
    cv2.imwrite("false-snapshots/poster.jpg", portrait(rng)[0])
    clip = write_clip(Path("empty-porch.avi"), [cv2.merge([clutter(rng)] * 3)])
    clip.rename("empty-porch.mp4")
    run("facecue-train adapt")
    assert Path("porch.npz").exists()
