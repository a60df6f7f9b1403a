"""What the outputs' tests share: events, a stand-in for the service, and patience."""

import socket
import time
from dataclasses import replace
from pathlib import Path

import cv2
import msgspec
import numpy as np

from facecue.detect.face import Face
from facecue.outputs.base import Link, Status
from facecue.outputs.group import Outputs
from facecue.outputs.settings import OutputSettings
from facecue.visits.events import Event, Shot

REPOSITORY = Path(__file__).parents[2]
AWKWARD_NAMES = ["Front Door/é", "<b>", "$(id)", "../..", "#", "玄関"]
DEADLINE_SECONDS = 30


def shot(grey=100, side=64, noise=0):
    """A picture that `grey_of` recognises after it has been a JPEG."""
    grain = np.random.default_rng(grey).integers(-noise, noise + 1, (side, side, 3))
    return Shot((grey + grain).astype(np.uint8), quality=1.0, time=0.0)


def grey_of(jpeg):
    return round(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).mean())


def event(kind="start", visit="abc-1", picture=None, **changes):
    """An event. It has a new shot if it is a start, or if `picture` is given."""
    made = Event(
        type=kind,
        id=visit,
        time=10.0,
        face=Face(100, 80, 60, 70, 0.9),
        image_width=640,
        image_height=480,
        facing=True,
        first_seen=8.0,
        last_seen=10.0,
        count=0 if kind == "end" else 1,
        shot=picture or shot(),
        new_shot=kind == "start" or picture is not None,
        reason="left" if kind == "end" else None,
    )
    return replace(made, **changes)


def long_visit():
    """A minute in which the picture improves once, from grey 50 to grey 150."""
    best = shot(150)
    glance = event("update", shot=best, facing=False)
    return [
        event("start", picture=shot(50)),
        event("update", picture=best),
        *[glance] * 600,
        event("end", shot=best),
    ]


class Service:
    """The service as outputs see it."""

    def __init__(self, zones=()):
        self.status = Status(online=True, fps=29.8, latency_ms=12.4)
        self.link = Link(lambda: self.status, lambda paused: self.set(paused=paused), zones=zones)

    def set(self, **changes):
        self.status = replace(self.status, **changes)

    def outputs(self, live=True, **tables):
        tables = {"name": "Door", "stdout": {"enabled": False}} | tables
        return Outputs(msgspec.convert(tables, OutputSettings), self.link, live)

    def replay(self, events, **tables):
        with self.outputs(live=False, **tables) as outputs:
            for each in events:
                outputs.send(each)
        return outputs


def eventually(condition):
    """Wait for `condition()` to be true, and return its value."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
