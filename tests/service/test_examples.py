import shlex
import subprocess
import sys

import cv2
import pytest

from tests.capture.clips import PHOTOS, photo, write_clip
from tests.outputs.mosquitto import Mosquitto


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Run an example on a 1280x960 clip of one visit, above and left of the centre."""
    cup, person = (cv2.resize(photo(name), (1280, 960)) for name in ("coffee", "astronaut"))
    clip = tmp_path_factory.mktemp("clip") / "clip.avi"
    write_clip(clip, [cup] * 3 + [person] * 10 + [cup] * 3)

    def run(name, *arguments):
        command = [sys.executable, PHOTOS.parent / f"{name}.py", clip, *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    return run


def test_the_mirror_wakes_once_and_sleeps_once(run):
    assert run("mirror", "--on", shlex.join(["echo", "woken up"])) == "on\nwoken up\noff\n"


def test_the_follower_turns_toward_the_face_and_goes_home(run):
    *_, last, home = (line.split()[1::2] for line in run("follower").splitlines())
    assert float(last[1]) < float(last[0]) < 0
    assert home == ["+0.0", "+0.0"]


def test_the_recogniser_saves_only_large_enough_crops(run, tmp_path):
    assert run("recogniser", "--folder", tmp_path, "--min-pixels", "400").endswith(" 0 sent\n")
    assert run("recogniser", "--folder", tmp_path).endswith(" 1 sent\n")
    (crop,) = tmp_path.iterdir()
    assert min(cv2.imread(str(crop)).shape[:2]) > 250


def test_the_recogniser_publishes_raw_jpeg(run, tmp_path):
    broker = Mosquitto(tmp_path).start()
    try:
        listener = broker.listen()
        run("recogniser", "--broker", "127.0.0.1", "--port", str(broker.port))
        (message,) = listener.sync()
    finally:
        broker.stop()
    assert (message.topic, message.payload[:2]) == ("facecue/faces", b"\xff\xd8")
