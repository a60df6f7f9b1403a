"""USB capture on a real V4L2 driver. usb.sh runs this inside its emulated machine."""

import os
from contextlib import closing
from pathlib import Path

import pytest

from facecue.capture.errors import CaptureError
from facecue.capture.settings import CameraSettings
from facecue.capture.source import open_source
from facecue.capture.video import open_usb
from tests.capture.clips import next_frame
from tests.outputs.kit import eventually
from tests.service.running import resources

SETTINGS = CameraSettings(source=0, width=1280, height=720, fps=2)
DRIVER = Path("/sys/bus/platform/drivers/vivid")
NOBODY = 65534


def test_frames_come_at_the_size_asked_for():
    with closing(open_source(SETTINGS)) as source:
        frame = next_frame(source)
        assert (frame.pixels.size, frame.grey.shape) == ((1280, 720), (360, 640))
        # The test card's second bar is yellow.
        blue, green, red = frame.crop((100, 250, 20, 20)).mean(axis=(0, 1))
        assert blue < 50 < 150 < min(green, red)


def test_a_busy_camera_is_explained(capfd):
    with closing(open_source(SETTINGS)) as owner:
        next_frame(owner)
        with (
            pytest.raises(CaptureError, match="fuser"),
            closing(open_usb(SETTINGS.address(), SETTINGS)) as second,
        ):
            second.read()
    assert capfd.readouterr().err == ""


def test_a_forbidden_camera_is_explained():
    os.seteuid(NOBODY)
    try:
        with pytest.raises(CaptureError, match="usermod -aG video"):
            open_usb(SETTINGS.address(), SETTINGS)
    finally:
        os.seteuid(0)


def test_an_unplugged_camera_is_reported_and_found_again():
    def problem():
        try:
            source.read(0.5)
        except CaptureError as error:
            return str(error)
        return ""

    with closing(open_source(SETTINGS)) as source:
        next_frame(source)
        before = resources()
        (DRIVER / "unbind").write_text("vivid.0")
        eventually(lambda: "plug the camera in" in problem())
        (DRIVER / "bind").write_text("vivid.0")
        next_frame(source)
        after = resources()
    assert (after["threads"], after["descriptors"]) == (before["threads"], before["descriptors"])
