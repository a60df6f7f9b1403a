"""From a video file, through the real detector, to the outputs."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.request import urlopen

import cv2
import numpy as np

from facecue.capture.source import open_source
from facecue.service.pipeline import Watcher, serve
from facecue.service.settings import load_settings
from tests.capture.clips import photo, write_clip
from tests.outputs.kit import REPOSITORY, eventually, free_port
from tests.service.running import WATCH


def decode(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)


def scene(zoom, x, blur=0):
    """The astronaut, zoomed about her face, which is then put at `x`."""
    move = np.array([[zoom, 0, x - 290 * zoom], [0, zoom, 200 - 112 * zoom]])
    image = cv2.warpAffine(photo("astronaut"), move, (640, 480), borderValue=(110,) * 3)
    return cv2.GaussianBlur(image, (0, 0), blur) if blur else image


def test_the_doorbell_keeps_the_large_sharp_face_on_disk_and_over_mqtt(broker, tmp_path):
    small = [scene(0.8, 320)] * 15
    nearing = [scene(zoom, 320) for zoom in np.linspace(0.8, 1.8, 10)]
    large = [scene(1.8, 320)] * 15
    leaving = [scene(1.8, x, blur=4) for x in np.linspace(320, 600, 15)]
    clip = write_clip(tmp_path / "visit.avi", small + nearing + large + leaving + leaving[-1:] * 10)
    settings = tmp_path / "facecue.toml"
    settings.write_text(
        (REPOSITORY / "examples/doorbell/facecue.toml").read_text()
        + f"port = {broker.port}\n[snapshots]\ndirectory = '{tmp_path}/snapshots'"
    )
    listener = broker.listen()
    subprocess.run([*WATCH, "--config", settings, "--source", clip], check=True)

    listener.sync()
    events = [json.loads(each)["type"] for each in listener.payloads("facecue/front-door/event")]
    assert events == ["start", "end"]
    first, *_, last = listener.payloads("facecue/front-door/snapshot")
    assert [path.read_bytes() for path in (tmp_path / "snapshots").iterdir()] == [last]
    assert len(decode(last)) > 1.7 * len(decode(first))

    def sharpness(image):
        return cv2.Laplacian(image, cv2.CV_32F).var()

    assert sharpness(decode(last)) > 5 * sharpness(cv2.GaussianBlur(decode(last), (0, 0), 4))


def test_the_last_end_is_published_before_the_camera_goes_offline(broker, detector, tmp_path):
    """Home Assistant shows no event of a device that is unavailable."""
    clip = write_clip(tmp_path / "visit.avi", [photo("hopper")] * 10)
    settings = load_settings(camera={"source": str(clip)}, mqtt=broker.table | {"topic": "door"})
    listener = broker.listen()
    assert serve(Watcher(settings, detector, open_source(settings.camera)), settings)
    topics = ("door/availability", "door/event")
    *_, online, start, end, offline = (m.payload for m in listener.sync() if m.topic in topics)
    assert (online, offline) == (b"online", b"offline")
    assert [json.loads(each)["type"] for each in (start, end)] == ["start", "end"]


def test_the_preview_shows_a_sideways_camera_as_the_detector_sees_it(detector, tmp_path):
    upright, port = photo("astronaut"), free_port()
    clip = write_clip(tmp_path / "sideways.avi", [np.rot90(upright).copy()])
    (config := tmp_path / "facecue.toml").write_text(f"[preview]\nport = {port}")
    settings = load_settings(config, camera={"source": str(clip), "rotation": 90})
    source = open_source(settings.camera)
    frame = source.read(1)
    source.read = lambda _: time.sleep(0.02) or frame

    def fetch():
        with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/frame.jpg") as response:
            return response.read()

    watcher = Watcher(settings, detector, source)
    with ThreadPoolExecutor() as pool:
        pool.submit(serve, watcher, settings)
        try:
            shown = decode(eventually(fetch))
        finally:
            watcher.stop()
    assert cv2.absdiff(shown, cv2.cvtColor(upright, cv2.COLOR_BGR2GRAY)).mean() < 5
