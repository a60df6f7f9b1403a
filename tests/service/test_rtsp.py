"""The service against a real RTSP server: MediaMTX on loopback, fed by FFmpeg."""

import base64
import hashlib
import json
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import quote

import cv2
import pytest

from facecue.capture.errors import CaptureError
from facecue.capture.settings import CameraSettings
from facecue.capture.video import open_stream
from facecue.service.doctor import examine
from tests.capture.clips import photo
from tests.outputs.kit import eventually, free_port
from tests.service.running import WATCH, resources, running

pytestmark = pytest.mark.skipif(
    not (shutil.which("mediamtx") and shutil.which("ffmpeg")), reason="needs mediamtx and ffmpeg"
)
PASSWORD = "sesame@#%/?x"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    subprocess.run([*WATCH, "--check"], check=True)  # Compile now, outside every deadline.
    folder = tmp_path_factory.mktemp("rtsp")
    cv2.imwrite(str(folder / "face.png"), photo("astronaut"))
    encode = "-loop 1 -r 15 -i face.png -t 2 -c:v libx264 -preset ultrafast -g 5 -pix_fmt yuv420p"
    subprocess.run(["ffmpeg", "-v", "error", *encode.split(), "face.mp4"], cwd=folder, check=True)
    return folder / "face.mp4"


@contextmanager
def camera(clip, port, folder):
    digest = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
    config = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
        "logLevel": "debug",
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [
            {"user": "feeder", "pass": "feeder", "permissions": [{"action": "publish"}]},
            {"user": "admin", "pass": f"sha256:{digest}", "permissions": [{"action": "read"}]},
        ],
        "paths": {"door": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(config))
    feed = ["ffmpeg", "-re", "-stream_loop", "-1", "-i", clip, "-c", "copy", "-f", "rtsp"]
    feed += ["-rtsp_transport", "tcp", f"rtsp://feeder:feeder@127.0.0.1:{port}/door"]
    with running(["mediamtx", folder / "mediamtx.yml"], folder) as server:
        eventually(lambda: "listener opened" in server.output())
        with running(feed, folder):
            eventually(lambda: "is publishing" in server.output())
            yield server


def test_a_stream_starts_late_freezes_dies_and_returns(clip, tmp_path):
    port, config = free_port(), tmp_path / "facecue.toml"
    config.write_text(
        f"[camera]\nsource = 'rtsp://admin:{PASSWORD}@127.0.0.1:{port}/door'\n"
        "timeout_seconds = 2\n[visits]\nhold_seconds = 0.3"
    )

    def next_event(kind, action=lambda: None):
        before = len(service.events(kind))
        action()
        return eventually(lambda: service.events(kind)[before:])[0]

    with running([*WATCH, "--config", config], tmp_path) as service:
        eventually(lambda: "cannot reach 127.0.0.1" in service.log())
        with camera(clip, port, tmp_path) as server:
            next_event("update")
            before = resources(service.process.pid)
            frozen = next_event("end", lambda: server.process.send_signal(signal.SIGSTOP))
            next_event("start", lambda: server.process.send_signal(signal.SIGCONT))
            dead = next_event("end", server.process.kill)
        assert frozen["reason"] == dead["reason"] == "offline"
        with camera(clip, port, tmp_path):
            next_event("update")
            after = resources(service.process.pid)
            assert service.stop() == 0
    assert (after["threads"], after["descriptors"]) == (before["threads"], before["descriptors"])
    assert len(service.events("start")) == len(service.events("end")) >= 3
    assert "sesame" not in service.log() + service.output()


def test_sigterm_does_not_wait_for_a_frozen_stream(clip, tmp_path):
    port, config = free_port(), tmp_path / "facecue.toml"
    config.write_text(
        f"[camera]\nsource = 'rtsp://127.0.0.1:{port}/door'\nusername = 'admin'\n"
        f"password = '{PASSWORD}'\ntimeout_seconds = 60"
    )
    with (
        camera(clip, port, tmp_path) as server,
        running([*WATCH, "--config", config], tmp_path) as service,
    ):
        eventually(lambda: service.events("start"))
        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(subprocess.TimeoutExpired):
            service.process.wait(0.5)  # By now it has drained the socket and is blocked.
        assert service.stop(seconds=20) == 0
    assert [end["reason"] for end in service.events("end")] == ["stopped"]


def test_a_password_with_colons_reaches_the_server_intact(clip, tmp_path):
    """MediaMTX refuses such a password even when it is right, so its log is the witness."""
    port = free_port()
    settings = CameraSettings(source=f"rtsp://admin:se:sa:me@127.0.0.1:{port}/door")
    with camera(clip, port, tmp_path) as server, suppress(CaptureError):
        open_stream(settings.address(), settings).close()
    logins = re.findall(r"Authorization: Basic (\S+)", server.output())
    assert b"admin:se:sa:me" in map(base64.b64decode, logins)


@pytest.mark.parametrize("password", [quote(PASSWORD, safe=""), "sesame-wrong"])
def test_the_doctor_tries_the_login_and_never_shows_it(clip, tmp_path, password, capfd):
    config = tmp_path / "facecue.toml"
    config.write_text("[camera]\ntimeout_seconds = 2")
    with camera(clip, port := free_port(), tmp_path):
        findings = list(examine(config, f"rtsp://admin:{password}@127.0.0.1:{port}/door"))
    failures = [finding.message for finding in findings if finding.status != "ok"]
    assert ["user name and password" in line for line in failures] == [True] * ("wrong" in password)
    assert "sesame" not in f"{findings}{capfd.readouterr()}"
