import queue
import threading
import time
from contextlib import closing

import pytest

from facecue.capture import CAMERA_THREAD, live
from facecue.capture.errors import CaptureError
from facecue.capture.live import LiveSource
from facecue.capture.settings import CameraSettings
from tests.outputs.kit import eventually


class Buffer:
    released = 0

    def release(self):
        self.released += 1


class Camera:
    """Delivers or raises whatever the test feeds it, and otherwise hangs."""

    def __init__(self):
        self.feed = queue.Queue()
        self.opened = self.closed = 0

    def open(self):
        self.opened += 1
        return self

    def read(self):
        if isinstance(item := self.feed.get(), Exception):
            raise item
        return item, time.monotonic()

    def close(self):
        self.closed += 1


def camera_threads():
    return [thread for thread in threading.enumerate() if thread.name == CAMERA_THREAD]


def problem(source):
    try:
        source.read(0.01)
    except CaptureError as error:
        return str(error)
    return None


@pytest.fixture
def camera(monkeypatch):
    monkeypatch.setattr(live, "FIRST_RETRY_SECONDS", 0.001)
    monkeypatch.setattr(live, "CLOSE_SECONDS", 0.01)
    camera = Camera()
    yield camera
    camera.feed.put(CaptureError("over"))
    eventually(lambda: not camera_threads())
    assert camera.closed == camera.opened


def test_a_slow_reader_gets_the_newest_frame_and_the_rest_are_counted_and_released(camera):
    buffers = [Buffer() for _ in range(10)]
    with closing(LiveSource(camera.open, CameraSettings(timeout_seconds=60))) as source:
        for buffer in buffers:
            camera.feed.put(buffer)
        eventually(lambda: source.dropped_frames == 9)
        frame = source.read(10)
        assert frame.pixels is buffers[-1]
        assert frame.time - frame.clock == pytest.approx(time.time() - time.monotonic(), abs=1)
        assert [buffer.released for buffer in buffers] == [1] * 9 + [0]
        assert source.read(0) is None
        assert buffers[-1].released == 1


@pytest.mark.parametrize("error", [CaptureError("unplugged"), OSError("unplugged\nagain")])
def test_a_failed_camera_is_reported_and_reopened_but_not_under_the_readers_frame(camera, error):
    with closing(LiveSource(camera.open, CameraSettings(timeout_seconds=60))) as source:
        camera.feed.put(Buffer())
        assert source.read(10)
        camera.feed.put(error)
        time.sleep(0.1)
        assert camera.closed == 0
        message = eventually(lambda: problem(source))
        assert "unplugged" in message
        assert "\n" not in message
        eventually(lambda: camera.opened == 2)
        camera.feed.put(Buffer())
        assert source.read(10)


def test_a_hung_driver_is_offline_then_wedged_costs_one_thread_and_does_not_block_closing(camera):
    with closing(LiveSource(camera.open, CameraSettings(timeout_seconds=0.05))) as source:
        camera.feed.put(Buffer())
        assert "no frames" in eventually(lambda: problem(source))
        eventually(lambda: source.wedged)
    assert (camera.opened, len(camera_threads())) == (1, 1)


def test_retries_back_off_to_a_limit_and_a_missing_camera_is_not_wedged(monkeypatch):
    delays = []

    def absent():
        raise CaptureError("absent")

    def wait(event, timeout=None):
        if threading.current_thread().name != CAMERA_THREAD:
            return real_wait(event, timeout)
        delays.append(timeout)
        return len(delays) >= 8 and real_wait(event)

    real_wait = threading.Event.wait
    monkeypatch.setattr(threading.Event, "wait", wait)
    with closing(LiveSource(absent, CameraSettings(timeout_seconds=0.01))) as source:
        eventually(lambda: len(delays) == 8)
        time.sleep(0.1)
        assert (problem(source), source.wedged) == ("absent", False)
    assert delays == [0.5, 1, 2, 4, 8, 10, 10, 10]
