import random
import string
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import pytest

from facecue.capture.settings import CameraSettings, PiPort, Stream, UsbDevice


@pytest.mark.parametrize(
    ("source", "address"),
    [
        ("picamera", PiPort(0)),
        (" PiCamera2:1 ", PiPort(1)),
        (2, UsbDevice(Path("/dev/video2"))),
        ("0", UsbDevice(Path("/dev/video0"))),
        ("/dev/v4l/by-id/cam", UsbDevice(Path("/dev/v4l/by-id/cam"))),
        ("clips/12:30.mp4", Path("clips/12:30.mp4")),
        ("RTSP://cam/live?a=1", Stream("rtsp://cam/live?a=1", "cam", 554)),
        ("rtsp://cam/live@2", Stream("rtsp://cam/live@2", "cam", 554)),
        ("rtsp://admin:@[::1]:8554", Stream("rtsp://admin:@[::1]:8554", "::1", 8554)),
        ("rtsp://me:p@#%/x@cam/a", Stream("rtsp://me:p%40%23%25%2Fx@cam/a", "cam", 554)),
    ],
)
def test_what_a_source_names(source, address):
    assert CameraSettings(source=source).address() == address


@pytest.mark.parametrize(
    "source",
    ["rtps://me:hunter2@cam", "rtsp://me:hunter2", "rtsp://me:hunter2@", "me:hunter2@cam/live"],
)
def test_a_bad_address_is_refused_without_its_password(source):
    with pytest.raises(ValueError, match="`source`") as caught:
        CameraSettings(source=source)
    assert "hunter2" not in str(caught.value)


def test_any_password_survives_typed_raw_encoded_or_under_its_own_key():
    chance = random.Random(0)
    for _ in range(300):
        password = "".join(chance.choices(string.punctuation + "aZ41 é", k=12))
        forms = [
            CameraSettings(source="rtsp://cam:81/a", username="me", password=password),
            CameraSettings(source=f"rtsp://me:{quote(password, safe='')}@cam:81/a"),
        ]
        if unquote(password) == password:
            forms.append(CameraSettings(source=f"rtsp://me:{password}@cam:81/a"))
        for settings in forms:
            url = urlsplit(settings.address().url)
            assert (unquote(url.password), url.hostname, url.path) == (password, "cam", "/a")
            assert "me" not in repr(settings).replace("Camera", "")
