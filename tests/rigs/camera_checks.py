"""The Pi camera's code on real picamera2 and libcamera. camera.sh runs this inside its root."""

import subprocess
import threading
import time
from contextlib import closing
from urllib.request import urlopen

import cv2
import numpy as np
import pytest
from picamera2 import Picamera2

from facecue.capture.errors import CaptureError
from facecue.capture.picamera import PiCamera, plan_streams
from facecue.capture.settings import CameraSettings, PiPort
from facecue.capture.source import open_source
from facecue.service.doctor import examine
from tests.capture.clips import next_frame, photo
from tests.outputs.kit import eventually, free_port
from tests.outputs.mosquitto import Mosquitto
from tests.service.running import WATCH, every_output, resources, running

PICTURE = cv2.resize(photo("astronaut"), (1280, 960))
MEMORY_LIMIT_MEGABYTES = 260


def show(picture):
    cv2.imwrite("/usr/share/virtual-camera/0.jpg", picture)


@pytest.fixture(autouse=True)
def upright():
    show(PICTURE)


def test_the_small_stream_is_searched_and_the_large_one_cropped():
    with closing(open_source(CameraSettings())) as source:
        frame = next_frame(source)
        grey = cv2.cvtColor(photo("astronaut"), cv2.COLOR_BGR2GRAY)
        assert cv2.absdiff(frame.grey, grey).mean() < 4
        assert cv2.absdiff(frame.crop((201, 51, 200, 300)), PICTURE[102:702, 402:802]).mean() < 3
        assert 0 < time.monotonic() - frame.clock < 2
        assert frame.time == pytest.approx(time.time(), abs=2)


def test_a_slow_reader_gets_fresh_frames_and_drops_are_counted():
    with closing(open_source(CameraSettings())) as source:
        next_frame(source)
        ages = []
        for _ in range(8):
            time.sleep(0.5)
            frame = next_frame(source)
            ages.append(time.monotonic() - frame.clock)
        print(f"\nframe age for a reader at 2 fps: {1000 * np.median(ages):.0f} ms")
        assert np.median(ages) < 0.25
        assert source.dropped_frames > 40


def test_the_frame_rate_is_the_one_asked_for():
    with closing(open_source(CameraSettings(fps=5))) as source:
        clocks = [next_frame(source).clock for _ in range(12)]
    assert np.median(np.diff(clocks)) == pytest.approx(0.2, rel=0.2)


def test_a_stalled_camera_is_reopened_again_and_again_without_leaks():
    """The sensor is starved of buffers, which picamera2 cannot tell from a dead one."""
    settings, usage = CameraSettings(timeout_seconds=0.5), []
    for _ in range(12):
        with closing(PiCamera(PiPort(0), settings)) as camera:
            held = []
            with pytest.raises(CaptureError, match="stopped giving frames"):
                while True:
                    held.append(camera.read()[0])
            assert held
            while held:
                held.pop().release()
        usage.append(resources())
    print(f"\nafter the third and the last reopening: {usage[2]} {usage[-1]}")
    assert usage[-1]["descriptors"] == usage[2]["descriptors"]
    assert usage[-1]["threads"] <= usage[2]["threads"]
    assert usage[-1]["megabytes"] < usage[2]["megabytes"] + 10


def test_the_source_reports_a_stall_and_recovers(monkeypatch):
    with closing(open_source(CameraSettings(timeout_seconds=1))) as source:
        next_frame(source)
        with monkeypatch.context() as stall:
            stall.setattr(Picamera2, "capture_request_", lambda camera: (False, None))
            with pytest.raises(CaptureError):
                for _ in range(300):
                    source.read(0.1)
        assert next_frame(source).grey.shape == (480, 640)


def test_an_absent_camera_and_a_busy_one_are_explained_and_leak_nothing():
    with pytest.raises(CaptureError, match=r"no Pi camera number 3: .* finds 1; .*ribbon"):
        PiCamera(PiPort(3), CameraSettings())
    with closing(PiCamera(PiPort(0), CameraSettings())) as owner:
        descriptors = []
        for _ in range(10):
            with pytest.raises(CaptureError, match=r"busy.*fuser"):
                PiCamera(PiPort(0), CameraSettings())
            descriptors.append(resources()["descriptors"])
        assert descriptors[-1] <= descriptors[1]
        owner.read()[0].release()


@pytest.mark.parametrize(
    ("model", "modes"),
    [
        ("imx219", [(640, 480), (1640, 1232), (1920, 1080), (3280, 2464)]),
        ("imx708", [(1536, 864), (2304, 1296), (4608, 2592)]),
    ],
)
def test_picamera2_picks_the_full_view_mode_for_vga(model, modes):
    """Its choice of mode, given a real sensor's table. By itself it picks the cropped first."""
    with Picamera2() as camera:
        camera._is_rpi_camera = lambda: True
        camera.sensor_format = "SRGGB10_CSI2P"
        camera._raw_modes = [{"format": camera.sensor_format, "size": size} for size in modes]

        def chosen(**streams):
            asked = camera.create_video_configuration(**streams, raw=None)
            size = camera._make_libcamera_config(asked).sensor_config.output_size
            return size.width, size.height

        plan = plan_streams(model, modes[-1], CameraSettings(width=640, height=480))
        assert (chosen(main={"size": (640, 480)}), chosen(**plan)) == (modes[0], modes[1])


def test_the_doctor_names_the_rotation_of_a_camera_mounted_upside_down():
    show(PICTURE[::-1, ::-1])
    (fault,) = (finding for finding in examine(None) if finding.status != "ok")
    assert "`rotation = 180`" in fault.message


def test_a_script_may_exit_with_the_camera_open():
    script = "import facecue; events = facecue.watch('picamera'); print(next(events).type)"
    result = subprocess.run(["python3", "-c", script], capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stdout, result.stderr) == (0, "start\n", "")


def test_the_service_with_every_output_fits_in_memory(tmp_path):
    subprocess.run([*WATCH, "--check"], check=True)
    broker, port, done = Mosquitto(tmp_path).start(), free_port(), threading.Event()
    config = every_output(tmp_path, broker.port, port)
    try:
        listener = broker.listen()
        with running([*WATCH, "--config", config], tmp_path) as service:
            eventually(lambda: service.events("start") or "rror" in service.log().lower())
            assert service.events("start"), service.log()
            threading.Timer(20, done.set).start()
            while not done.wait(0.1):
                with urlopen(f"http://127.0.0.1:{port}/frame.jpg") as reply:
                    assert reply.read(2) == b"\xff\xd8"
            usage = resources(service.process.pid)
            assert service.stop() == 0
        assert any(message.payload[:2] == b"\xff\xd8" for message in listener.sync())
    finally:
        broker.stop()
    print(f"\nwith picamera2, every output and a viewer: {usage}")
    assert len(service.events("start")) == len(service.events("end")) == 1
    (snapshot,) = (tmp_path / "snapshots").rglob("*.jpg")
    assert cv2.imread(str(snapshot)).shape[1] > 3 * service.events("start")[0]["face"]["width"]
    assert usage["peak"] < MEMORY_LIMIT_MEGABYTES
