"""Stated limits, and large jobs below them, in a process whose memory and time are capped."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from facecue.model.file import MAX_BYTES

CPU_SECONDS = 120  # Far above any need: this catches work that grows faster than the job.


@pytest.fixture(scope="module", autouse=True)
def compiled(detector):
    detector.warm_up()


def capped(megabytes, program, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)

    # Each library's pool of threads would count against the cap, by the machine's cores.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    command = [Path(sys.executable).with_name(program), *arguments]
    return subprocess.run(command, preexec_fn=cap, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def largest_photo(tmp_path_factory, photos):
    canvas, path = Image.new("RGB", (12_000, 10_000), "grey"), tmp_path_factory.mktemp("large")
    canvas.paste(Image.open(photos / "astronaut.jpg"), (11_000, 9_000))
    canvas.save(path / "photo.jpg")
    return path / "photo.jpg"


def test_the_largest_photo(largest_photo, tmp_path):
    assert ": 1 face" in capped(600, "facecue", "detect", largest_photo).stdout
    assert capped(1200, "facecue", "detect", largest_photo, "--draw", tmp_path).returncode == 0
    assert (tmp_path / "photo.jpg").exists()


@pytest.mark.parametrize("megabytes", [250, 330, 700])
def test_a_photo_that_does_not_fit_is_named_and_the_rest_go_on(largest_photo, tmp_path, megabytes):
    Image.new("L", (64, 64)).save(small := tmp_path / "small.png")
    result = capped(
        megabytes, "facecue", "detect", small, largest_photo, "--draw", tmp_path / "out"
    )
    assert (result.returncode, result.stdout) == (1, f"{small}: no faces\n")
    assert result.stderr.startswith(f"{largest_photo}: there is not enough memory")


def test_a_crowd_of_2000_loses_no_one(astronaut, tmp_path):
    face = cv2.resize(astronaut[30:220, 140:310], (96, 108), interpolation=cv2.INTER_AREA)
    cv2.imwrite(str(tmp_path / "crowd.bmp"), np.tile(face, (40, 50, 1)))
    result = capped(500, "facecue", "detect", "--json", tmp_path)
    assert len(json.loads(result.stdout)["faces"]) == 2000


def test_a_folder_of_10000_photos(tmp_path):
    picture = cv2.imencode(".png", np.zeros((48, 48), np.uint8))[1].tobytes()
    for number in range(10_000):
        (tmp_path / f"{number}.png").write_bytes(picture)
    assert capped(400, "facecue", "detect", tmp_path).stdout.count("no faces") == 10_000


@pytest.mark.parametrize(
    ("name", "size", "command", "message"),
    [
        ("model.npz", MAX_BYTES + 1, ["facecue", "inspect"], "limit of 32 MB"),
        ("facecue.toml", 10**10, ["facecue", "watch", "--config"], "larger than 64 KB"),
        ("coco.json", 10**10, ["facecue-train", "evaluate", "default"], "limit of 2 GB"),
    ],
)
def test_a_file_past_its_limit_is_refused_unread(
    tmp_path, monkeypatch, name, size, command, message
):
    monkeypatch.chdir(tmp_path)
    with (tmp_path / name).open("wb") as file:
        file.truncate(size)
    assert message in capped(500, *command, name).stderr
