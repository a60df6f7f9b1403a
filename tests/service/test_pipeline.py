import logging
import socket

import numpy as np
import pytest

from facecue.outputs.base import LatestFrame
from facecue.service.notify import Notifier
from facecue.service.pipeline import serve
from facecue.service.settings import load_settings
from tests.visits.stage import Script, SquareDetector, of_type, room, scene, watcher

PRESENT = scene((300, 200, 80))


def story(events):
    return [(event.type, event.reason) for event in events if event.type != "update"]


def test_a_motionless_face_keeps_its_visit_until_the_file_ends():
    script = Script(lambda t: PRESENT, 60, fps=5)
    events = list(watcher(script))
    assert story(events) == [("start", None), ("end", "stopped")]
    assert events[-1].duration_seconds == pytest.approx(59.8)
    assert script.closed


def test_presence_clears_when_frames_stop_and_the_outage_is_logged_once(caplog):
    script = Script(lambda t: None if 2 < t < 20 else PRESENT, 22, live=True)
    watching = watcher(script)
    end = next(event for event in watching if event.type == "end")
    assert (end.reason, script.clock) == ("offline", pytest.approx(5, abs=0.05))
    assert (watching.status().online, watching.status().problem) == (False, "the cable is out")
    assert next(watching).time == pytest.approx(20 + 4 / 30)
    assert (watching.status().online, watching.status().problem) == (True, None)
    assert watching.status().fps == pytest.approx(30)
    assert caplog.text.count("the cable is out") == 1


def test_a_camera_that_is_back_within_the_hold_does_not_start_a_second_visit():
    events = watcher(Script(lambda t: None if 2 < t < 4 else PRESENT, 6, live=True))
    assert story(events) == [("start", None), ("end", "stopped")]


def test_pausing_clears_presence_and_looks_at_nothing_until_resumed():
    detector, views = SquareDetector(), []
    watching = watcher(Script(lambda t: PRESENT, 10, live=True), detector)
    watching.latest_frame = LatestFrame()
    first = next(watching)
    watching.pause()
    assert story([next(watching)]) == [("end", "paused")]
    searched = detector.searched
    watching.latest_frame.request(views.append)
    assert [event for _ in range(60) for event in watching.step()] == views == []
    assert detector.searched == searched
    assert watching.status().paused
    assert watching.status().online
    watching.resume()
    second = next(watching)
    assert (second.type, len(views)) == ("start", 1)
    assert second.id != first.id


def test_stopping_ends_the_visit_and_then_the_loop():
    watching, events = watcher(Script(lambda t: PRESENT, 1000, live=True)), []
    for event in watching:
        events.append(event)
        watching.stop()
    assert [event.type for event in events] == ["start", "end"]


def test_leaving_the_loop_frees_the_camera():
    script = Script(lambda t: PRESENT, 1000)
    for _ in watcher(script):
        assert not script.closed
        break
    assert script.closed


def test_a_black_picture_is_too_dark_until_the_light_returns(caplog):
    black = np.random.default_rng(0).integers(0, 6, room().shape, np.uint8)
    watching = watcher(Script(lambda t: black if t < 2 else PRESENT, 4))
    assert not any(watching.step() for _ in range(50))
    assert watching.status().problem == "too dark"
    assert of_type(watching, "start")
    assert watching.status().problem is None
    assert caplog.text.count("too dark") == 1


@pytest.fixture
def systemd(monkeypatch, tmp_path_factory):
    """Returns what has been sent to the notification socket since it was last called."""
    path = str(tmp_path_factory.mktemp("sd") / "notify")
    monkeypatch.setenv("NOTIFY_SOCKET", path)
    monkeypatch.setenv("WATCHDOG_USEC", "1")

    def received():
        messages = []
        try:
            while True:
                messages.append(server.recv(4096, socket.MSG_DONTWAIT).decode())
        except BlockingIOError:
            return messages

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(path)
        yield received


def test_the_watchdog_is_fed_through_an_outage_but_not_while_a_driver_is_wedged(systemd, caplog):
    caplog.set_level(logging.CRITICAL)
    heard = []

    def picture(clock):
        heard.append(systemd())
        script.wedged = clock >= 3
        return room() if clock < 2 else None

    script = Script(picture, 6, fps=1, live=True)
    assert serve(watcher(script), load_settings())
    assert [*heard, systemd()] == [
        ["READY=1"],
        ["WATCHDOG=1\nSTATUS=Watching at 0 fps"],
        ["WATCHDOG=1\nSTATUS=Watching at 1 fps"],
        ["WATCHDOG=1\nSTATUS=Offline: the cable is out"],
        [],
        [],
        ["STOPPING=1"],
    ]


def test_an_abstract_socket_is_reached_and_a_vanished_one_is_harmless(monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind("")
        server.settimeout(10)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + server.getsockname()[1:].decode())
        notifier = Notifier()
        notifier.send("READY=1")
        assert server.recv(99) == b"READY=1"
    notifier.send("STOPPING=1")
