import http.client
import json
import logging
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import cv2
import numpy as np
import pytest

from facecue.detect.face import Face
from facecue.outputs.base import OutputError
from facecue.outputs.preview import live
from facecue.outputs.preview.recent import KEPT_VISITS, RecentVisits
from tests.outputs.kit import DEADLINE_SECONDS, event, eventually, free_port, grey_of, shot

TOKEN = "t@ken#with%odd/signs é"
PRIVATE_PATHS = ["/", "/health", "/state", "/frame.jpg", "/visits/abc-1.jpg"]


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def ask(port):
    def ask(path, method="GET", body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE_SECONDS)
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    return ask


@pytest.fixture
def outputs(service, port):
    with service.outputs(preview={"port": port}) as opened:
        yield opened


@pytest.fixture
def locked(service, port):
    with service.outputs(preview={"port": port, "token": TOKEN}) as opened:
        yield opened


def test_health_follows_the_camera(service, outputs, ask):
    assert ask("/health").status == 200
    service.set(online=False, problem="the camera is busy")
    response = ask("/health")
    assert response.status == 503
    assert json.loads(response.body)["problem"] == "the camera is busy"


def test_a_frame_comes_with_its_own_boxes(service, outputs, ask):
    image = np.empty((200, 100), np.uint8)

    def offer():
        image[:] = 77
        service.link.latest_frame.offer(image, [Face(10, 50, 40, 100, 0.75)])
        image[:] = 0  # As a camera reuses its buffer.
        return asking.done()

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask, "/frame.jpg")
        eventually(offer)
    assert grey_of(asking.result().body) == 77
    assert json.loads(asking.result().headers["X-Faces"]) == [[0.1, 0.25, 0.4, 0.5, 0.75]]


def test_nothing_is_copied_or_encoded_while_nobody_looks(service, outputs, ask, monkeypatch):
    monkeypatch.setattr(live, "WAIT_SECONDS", 0.05)
    assert ask("/frame.jpg").status == 503  # A viewer who came and went.
    encoded = []
    monkeypatch.setattr(cv2, "imencode", lambda *arguments: encoded.append(arguments))
    service.link.latest_frame.offer("this has no copy method", [])
    outputs.send(event())
    eventually(lambda: json.loads(ask("/state").body)["visits"])
    assert encoded == []


def test_a_visit_shows_its_best_picture(outputs, ask):
    outputs.send(event("start", picture=shot(50)))
    outputs.send(event("end", picture=shot(150, side=900)))
    eventually(lambda: b'"duration_seconds": 2.0' in ask("/state").body)
    assert grey_of(ask("/visits/abc-1.jpg").body) == 150
    assert ask("/visits/other.jpg").status == 404


def test_old_visits_are_forgotten_but_not_one_that_goes_on():
    visits = RecentVisits()
    visits.add(event("start", "staying"))
    for number in range(100):
        visits.add(event("start", f"v{number}"))
        visits.add(event("end", f"v{number}"))
    ids = [visit["id"] for visit in visits.as_list()]
    assert (len(ids), ids[0], ids[-1]) == (KEPT_VISITS, "v99", "staying")


def test_pausing(service, outputs, ask):
    assert ask("/paused", "POST", "true").status == 405
    assert ask("/paused", "PUT", "maybe").status == 400
    assert ask("/paused", "PUT", bytes(20_000)).status == 413
    assert not service.status.paused
    assert ask("/paused", "PUT", "true").status == 204
    assert service.status.paused


def test_without_a_token_only_local_names_are_served(outputs, ask):
    assert ask("/state", Host="localhost:1").status == ask("/state", Host="[::1]").status == 200
    assert ask("/state", Host="camera.example").status == 403


def test_with_a_token_nothing_private_is_served_without_it(service, locked, ask, port):
    for path in PRIVATE_PATHS:
        assert ask(path).status == 401
        assert ask(f"{path}?token=wrong", Cookie=f"facecue-{port}=é").status == 401
        assert ask(path, Authorization=b"Bearer \xff").status == 401
    assert ask("/paused", "PUT", "true").status == 401
    assert not service.status.paused


def test_the_token_works_in_each_form_and_is_never_shown(locked, ask, port, caplog):
    caplog.set_level(logging.DEBUG)
    query = urlencode({"token": TOKEN})
    assert ask("/health", Authorization=f"Bearer {TOKEN}".encode()).status == 200
    assert ask(f"/health?{query}").status == 200
    for response in (
        ask(f"/?{query}"),
        ask("/", "POST", query, Content_Type="application/x-www-form-urlencoded"),
    ):
        assert response.status == 303
        assert "ken" not in str(response.headers)
        assert ask("/state", Cookie=response.headers["Set-Cookie"].split(";")[0]).status == 200
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(f"GET /?token={TOKEN} HTTP/1.1\r\n\r\n".encode())
        assert b" 400 " in connection.recv(100)
    assert "ken" not in "".join(caplog.text.split("token"))


def test_a_port_in_use_is_refused_at_the_start(service, outputs, port):
    with pytest.raises(OutputError, match=f"port {port}: Address already in use"):
        service.outputs(preview={"port": port})
