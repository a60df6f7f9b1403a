"""What needs no camera. tests/rigs/camera.sh runs the rest against picamera2 itself."""

import os
import sys

import cv2
import numpy as np
import pytest

from facecue.capture.errors import CaptureError
from facecue.capture.picamera import forbidden_node, import_picamera2, plan_streams, yuv420_to_bgr
from facecue.capture.settings import CameraSettings
from tests.capture.clips import photo


@pytest.mark.parametrize(
    ("model", "resolution", "asked", "mode", "large", "small"),
    [
        ("imx219", (3280, 2464), (640, 480), (1640, 1232), (638, 480), (638, 480)),
        ("imx708_wide", (4608, 2592), (640, 480), (2304, 1296), (640, 360), (640, 360)),
        ("imx708", (4608, 2592), (1280, 960), (2304, 1296), (1280, 720), (640, 360)),
        ("ov5647", (2592, 1944), (1280, 720), (1296, 972), (960, 720), (640, 480)),
        ("ov5647", (2592, 1944), (8000, 8000), (2592, 1944), (2592, 1944), (640, 480)),
        ("imx296", (1456, 1088), (1280, 960), (1456, 1088), (1280, 956), (640, 478)),
    ],
)
def test_streams_keep_the_sensors_whole_view(model, resolution, asked, mode, large, small):
    plan = plan_streams(model, resolution, CameraSettings(width=asked[0], height=asked[1]))
    assert plan["sensor"]["output_size"] == mode
    assert (plan["main"]["size"], plan["lores"]["size"]) == (large, small)


@pytest.mark.parametrize("height", [480, 478])
def test_a_crop_of_a_padded_buffer_has_the_right_colours(height):
    image = cv2.resize(
        cv2.resize(photo("astronaut"), (320, height // 2)),
        (640, height),
        interpolation=cv2.INTER_NEAREST,
    )
    luma, red, blue = cv2.split(
        cv2.cvtColor(np.pad(image, ((0, 0), (0, 64), (0, 0))), cv2.COLOR_BGR2YCrCb)
    )
    planes = [luma.ravel(), blue[::2, ::2].ravel(), red[::2, ::2].ravel()]
    buffer = np.concatenate(planes).reshape(height * 3 // 2, 704)
    part = slice(33, height), slice(101, 640)
    assert cv2.absdiff(yuv420_to_bgr(buffer, *part), image[part]).max() <= 2


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        ("ModuleNotFoundError('No module named libcamera')", "apt install python3-picamera2"),
        ("ValueError('numpy.dtype size changed')", "pip uninstall numpy"),
    ],
)
def test_a_broken_picamera2_is_explained(tmp_path, monkeypatch, error, remedy):
    (tmp_path / "picamera2.py").write_text(f"raise {error}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "picamera2", raising=False)
    with pytest.raises(CaptureError, match=remedy):
        import_picamera2()


def test_a_closed_device_file_is_found(tmp_path, monkeypatch):
    for name in ("media0", "media1", "mem"):
        (tmp_path / name).touch()
    assert forbidden_node(tmp_path) is None
    monkeypatch.setattr(os, "access", lambda path, mode: path.name == "media0")
    assert forbidden_node(tmp_path) == tmp_path / "media1"
