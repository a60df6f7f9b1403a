import os
import socket
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

from facecue.capture.errors import CaptureError
from facecue.capture.settings import CameraSettings, UsbDevice
from facecue.capture.source import open_source
from facecue.capture.video import open_stream, open_usb
from tests.capture.clips import write_clip


def play(path):
    frames = []
    with closing(open_source(CameraSettings(source=str(path)))) as source, suppress(EOFError):
        while True:
            frames.append(source.read(0))
    return frames


@pytest.fixture
def clip(tmp_path):
    images = [np.full((48, 64, 3), 4 * n, np.uint8) for n in range(60)]
    return write_clip(tmp_path / "clip.avi", images, fps=5)


@pytest.mark.parametrize("name", ["clip.avi", "concat:é 100%d.avi", "no-suffix"])
def test_a_file_gives_every_frame_at_its_own_time(clip, name, monkeypatch):
    monkeypatch.chdir(clip.parent)
    frames = play(clip.rename(name))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(60) / 5)
    assert [frame.grey.mean() for frame in frames] == pytest.approx(4 * np.arange(60), abs=1.5)


def test_a_file_cut_short_plays_as_far_as_it_goes_and_says_so(clip, caplog):
    os.truncate(clip, clip.stat().st_size * 2 // 3)
    assert 10 < len(play(clip)) < 50
    assert "of 12.0 s; is it damaged?" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"), [(None, "No such file"), (b"", "not a video"), (b"hi", "not a video")]
)
def test_a_bad_file_is_named_and_opencv_says_nothing(tmp_path, content, message, capfd):
    path = tmp_path / "bad.mp4"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(CaptureError, match=f"bad.mp4.*{message}"):
        play(path)
    assert capfd.readouterr() == ("", "")


def test_a_usb_camera_that_is_absent_or_no_camera(tmp_path):
    device = UsbDevice(tmp_path / "video0")
    with pytest.raises(CaptureError, match="plug the camera in"):
        open_usb(device, CameraSettings())
    device.path.touch()
    with pytest.raises(CaptureError, match=r"busy or is not a camera.*fuser"):
        open_usb(device, CameraSettings())


def test_a_usb_camera_that_is_not_permitted(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "open", refuse)
    with pytest.raises(CaptureError, match="usermod -aG video"):
        open_usb(UsbDevice(Path("video0")), CameraSettings())


@pytest.mark.parametrize(("listening", "message"), [(False, "cannot reach"), (True, "no video")])
def test_a_stream_that_refuses_or_stays_silent(listening, message, capfd):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        source = f"rtsp://me:hunter2@127.0.0.1:{server.getsockname()[1]}/password=hunter2"
        settings = CameraSettings(source=source, timeout_seconds=0.2)
        with pytest.raises(CaptureError, match=message) as caught:
            open_stream(settings.address(), settings)
    assert "hunter2" not in str(caught.value)
    assert capfd.readouterr() == ("", "")
