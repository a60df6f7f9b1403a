"""Nothing grows over a long run of the real detector and every output, whatever goes wrong."""

import gc
import json
import logging
import os
import sys
import threading
from collections import Counter
from contextlib import suppress
from urllib.request import urlopen

import cv2
import numpy as np

from facecue.capture import live
from facecue.capture.errors import CaptureError
from facecue.capture.frame import DecodedPixels
from facecue.outputs import snapshots
from facecue.service.pipeline import Watcher, serve, warm_detector
from facecue.service.settings import load_settings
from tests.capture.clips import photo
from tests.outputs.kit import free_port
from tests.outputs.mosquitto import Mosquitto
from tests.service.running import every_output, resources

FRAMES = int(os.environ.get("SOAK_FRAMES", 200_000))
FPS = 30
VISIT_FRAMES = 250  # A person crosses the view for 100 of these.
FAULT_FRAMES = 997
FAULTS = ("unplugged", "driver error", "paused", "black", "resized", "broker restart")
SAMPLES = 10


class FaultyCamera:
    """Runs in step with the service, on a clock of its own, so that hours pass in minutes."""

    def __init__(self, broker):
        self.broker = broker
        self.watcher = None
        self.frames = self.refusals = 0
        self.clock = 0.0
        self.fault = None
        self.faults = Counter()
        self.usage = []
        self.taken = threading.Event()
        self.taken.set()
        self.empty, self.person = photo("coffee"), photo("astronaut")

    def open(self):
        if self.refusals:
            self.refusals -= 1
            self.clock += 2
            threading.Event().wait(0.15)  # Long enough for the service to notice the outage.
            raise CaptureError("the camera is unplugged")
        return self

    def close(self):
        pass

    def read(self):
        self.taken.wait(5)
        self.frames += 1
        self.clock += 1 / FPS
        if self.frames % (FRAMES // SAMPLES) == 0:
            gc.collect()
            self.usage.append(resources() | {"python blocks": sys.getallocatedblocks()})
        if self.frames >= FRAMES:
            self.watcher.stop()
        self.inject()

        step = self.frames % VISIT_FRAMES
        image = np.roll(self.person, 2 * step, axis=1) if step < 100 else self.empty.copy()
        if self.fault == "black":
            image[:] = 0
        elif self.fault == "resized":
            image = cv2.resize(image, (500, 400))
        self.taken = threading.Event()
        return Pixels(image, self.taken), self.clock

    def inject(self):
        turn, step = divmod(self.frames, FAULT_FRAMES)
        if step == 40:
            self.fault = None
            self.watcher.resume()
        if step:
            return
        self.fault = FAULTS[turn % len(FAULTS)]
        self.faults[self.fault] += 1
        if self.fault == "paused":
            self.watcher.pause()
        elif self.fault == "broker restart":
            self.broker.stop()
            self.broker.start()
        elif self.fault in ("unplugged", "driver error"):
            self.refusals = 4 * (self.fault == "unplugged")
            raise OSError(f"{self.fault} at frame {self.frames}")


class Pixels(DecodedPixels):
    def __init__(self, image, taken):
        super().__init__(image)
        vars(self)["release"] = taken.set


def view(port, done, seen):
    """A browser that comes and goes."""
    while not done.wait(0.2):
        for path in ("state", "frame.jpg", "health"):
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/{path}", timeout=5) as reply:
                seen[path] += bool(reply.read())


def test_nothing_grows(tmp_path, monkeypatch, capfd):
    cv2.setNumThreads(1)
    monkeypatch.setattr(live, "FIRST_RETRY_SECONDS", 0.001)
    monkeypatch.setattr(snapshots, "REMEMBERED_VISITS", 50)  # So that it is full early on.
    logging.disable()  # pytest would keep every record.
    broker, port = Mosquitto(tmp_path).start(), free_port()
    settings = load_settings(every_output(tmp_path, broker.port, port))
    camera, detector = FaultyCamera(broker), warm_detector(settings.detector)
    source = live.LiveSource(camera.open, settings.camera)
    camera.watcher = Watcher(settings, detector, source, lambda: camera.clock)
    done, seen = threading.Event(), Counter()
    threading.Thread(target=view, args=(port, done, seen), daemon=True).start()
    try:
        serve(camera.watcher, settings)
    finally:
        done.set()
        broker.stop()

    events = [json.loads(line) for line in capfd.readouterr().out.splitlines()]
    ends = Counter(event["reason"] for event in events if event["type"] == "end")
    with capfd.disabled():
        print(camera.watcher.status(), camera.faults, ends, seen, *camera.usage, sep="\n")
    assert camera.watcher.status().frames > 0.99 * FRAMES
    assert sum(event["type"] == "start" for event in events) == ends.total()
    assert ends.total() > 0.9 * FRAMES / VISIT_FRAMES
    assert min(ends["offline"], ends["paused"], seen["frame.jpg"]) > 0
    # A hook or a request may be under way at any one sample. A leak would outgrow that noise.
    for name, slack in {
        "megabytes": 2,
        "threads": 0,
        "descriptors": 0,
        "python blocks": 1000,
    }.items():
        values = [usage[name] for usage in camera.usage]
        assert min(values[-3:]) <= max(values[1:4]) + slack, name
