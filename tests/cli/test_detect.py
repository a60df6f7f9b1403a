import json
import shutil
import struct
import zlib

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from facecue.cli import progress
from facecue.cli.main import main


def run(*args):
    return CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)


def boxes(*paths):
    result = run("detect", "--json", *paths)
    assert result.exit_code == 0, result.output
    faces = [json.loads(line)["faces"] for line in result.stdout.splitlines()]
    return np.array([[f["x"], f["y"], f["width"], f["height"]] for (f,) in faces])


def assert_same_box(found):
    assert np.ptp(found, axis=0).max() <= max(3, 0.03 * found[:, 2:].max()), found


def test_json_has_one_line_an_image(photos):
    result = run("detect", "--json", photos)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.exit_code == 0
    assert [len(line["faces"]) for line in lines] == [1, 0, 0, 1]
    (face,) = lines[0].pop("faces")
    assert lines[0] == {"source": str(photos / "astronaut.jpg"), "width": 512, "height": 512}
    assert list(face) == ["x", "y", "width", "height", "score", "landmarks"]
    assert np.shape(face["landmarks"]) == (5, 2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], ": 1 face\n"),
        (["--model", "classic", "--min-size", 80], ": 1 face\n"),
        (["--min-size", 200], "no faces"),
        (["--threshold", 1], "no faces"),
    ],
)
def test_options(photos, options, words):
    result = run("detect", photos / "astronaut.jpg", *options)
    assert result.exit_code == 0
    assert words in result.stdout


@pytest.mark.parametrize("option", [["--threshold", 7], ["--min-size", 0], ["--model", "nothing"]])
def test_wrong_usage_exits_2(photos, option):
    result = run("detect", photos, *option)
    assert result.exit_code == 2
    assert str(option[1]) in result.stderr


def png_header(side):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR" + struct.pack(">IIB4x", side, side, 8))
        + chunk(b"IDAT")
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda jpeg: b"", "empty"),
        (lambda jpeg: jpeg[: len(jpeg) // 2], "truncated"),
        (lambda jpeg: jpeg[:30], "damaged"),
        (lambda jpeg: b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC is not supported"),
        (lambda jpeg: b"a shopping list", "not a JPEG"),
        (lambda jpeg: png_header(11_000), "120 megapixels"),
        (lambda jpeg: png_header(90_000), "120 megapixels"),
        (None, "No such file"),
    ],
)
def test_a_bad_file_gets_one_line_and_the_rest_go_on(tmp_path, photos, content, cause):
    bad, good = tmp_path / "bad\n.jpg", photos / "astronaut.jpg"
    if content:
        bad.write_bytes(content(good.read_bytes()))
    result = run("detect", "--json", bad, good)
    (line,) = result.stderr.splitlines()
    assert "bad\\n.jpg" in line
    assert cause in line
    assert (result.exit_code, json.loads(result.stdout)["source"]) == (1, str(good))


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("suffix", ["JPG", "png", "webp", "tif"])
def test_every_exif_orientation_gives_the_same_box(tmp_path, photos, suffix, mode):
    upright, turn = Image.open(photos / "hopper.jpg").convert(mode), Image.Transpose
    stored = {
        2: turn.FLIP_LEFT_RIGHT,
        3: turn.ROTATE_180,
        4: turn.FLIP_TOP_BOTTOM,
        5: turn.TRANSPOSE,
    }
    stored |= {6: turn.ROTATE_90, 7: turn.TRANSVERSE, 8: turn.ROTATE_270}
    for orientation, method in stored.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        upright.transpose(method).save(tmp_path / f"{orientation}.{suffix}", exif=exif)
    found = boxes(photos / "hopper.jpg", tmp_path)
    assert len(found) == 8
    assert_same_box(found)


def test_every_pixel_format_gives_the_same_box(tmp_path, photos):
    image = Image.open(photos / "astronaut.jpg")
    for mode, suffix in ("RGBA", "png"), ("LA", "png"), ("P", "gif"), ("CMYK", "jpg"), ("F", "tif"):
        image.convert(mode).save(tmp_path / f"{mode}.{suffix}")
    for gain in 16, 257:
        Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * gain).save(
            tmp_path / f"{gain}.png"
        )
    assert_same_box(boxes(photos / "astronaut.jpg", tmp_path))


@pytest.mark.parametrize("portrait", ["hopper", "astronaut"])
def test_other_encoders_files_give_the_same_box(shared_data, portrait):
    assert_same_box(boxes(*(shared_data / "formats").glob(f"{portrait}*")))


def test_pictures_overwrite_nothing(tmp_path, photos):
    (tmp_path / "more").mkdir()
    inputs = {
        tmp_path / "a.jpg": "astronaut",
        tmp_path / "more/a.jpg": "hopper",
        tmp_path / "a-face1.jpg": "hopper",
    }
    for path, name in inputs.items():
        shutil.copy(photos / f"{name}.jpg", path)
    assert run("detect", tmp_path, "--draw", tmp_path, "--crops", tmp_path).exit_code == 0
    for path, name in inputs.items():
        assert path.read_bytes() == (photos / f"{name}.jpg").read_bytes()
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == 9


def test_pictures_show_the_face_and_are_not_searched_again(tmp_path, photos):
    shutil.copy(photos / "astronaut.jpg", tmp_path)
    for _ in range(2):
        result = run(
            "detect",
            "--json",
            tmp_path,
            "--draw",
            tmp_path / "drawn",
            "--crops",
            tmp_path / "crops",
        )
        (face,) = json.loads(result.stdout)["faces"]
    red, green, _ = Image.open(tmp_path / "drawn/astronaut.jpg").getpixel(
        (face["x"], face["y"] + 50)
    )
    assert green > red + 30
    assert len(boxes(tmp_path / "crops")) == 2


def test_long_runs_show_progress(photos, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    assert run("detect", photos).stderr.startswith("1 of 4 images")


def test_inspect(tmp_path):
    assert "Committee" in run("inspect").stdout
    summary = json.loads(run("inspect", "classic", "--json").stdout)
    assert [look["descriptor"] for look in summary["looks"]] == ["pixels"]
    (tmp_path / "bad.npz").write_text("no")
    result = run("inspect", tmp_path / "bad.npz")
    assert (result.exit_code, "not a facecue model" in result.stderr) == (1, True)
