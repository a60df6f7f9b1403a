import json
import os
import signal
import socket
import subprocess
import sys

import cv2
import pytest
from click.testing import CliRunner

from facecue.cli.main import main
from tests.capture.clips import photo, write_clip
from tests.outputs.kit import eventually
from tests.service.running import WATCH, running


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """A cup for a second, a person for two, the cup for four, the person for one."""
    cup, person = photo("coffee"), photo("astronaut")
    images = [cup] * 10 + [person] * 20 + [cup] * 40 + [person] * 10
    return write_clip(tmp_path_factory.mktemp("clip") / "clip.avi", images)


def watch(*arguments, **options):
    command = [*WATCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def test_a_file_replays_into_json_lines_and_one_snapshot_a_visit(clip, tmp_path):
    config = tmp_path / "facecue.toml"
    config.write_text(f"[snapshots]\ndirectory = '{tmp_path / 'shots'}'")
    result = watch("--config", config, "--source", clip)
    assert result.returncode == 0, result.stderr
    events = [json.loads(line) for line in result.stdout.splitlines()]
    marks = [event for event in events if event["type"] != "update"]
    assert [event["reason"] for event in marks] == [None, "left", None, "stopped"]
    assert [event["time"] for event in marks] == pytest.approx([1.25, 5.9, 7.25, 7.9], abs=0.2)
    assert marks[0]["centre"] == pytest.approx([0.45, 0.24], abs=0.04)
    assert marks[0]["facing"] is True
    shots = [cv2.imread(str(path)) for path in (tmp_path / "shots").rglob("*.jpg")]
    assert [shot.shape[1] > 1.5 * marks[0]["face"]["width"] for shot in shots] == [True, True]


def test_by_default_nothing_is_written_and_a_closed_pipe_is_no_error(clip, tmp_path):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path}
    with subprocess.Popen([*WATCH, "--source", clip], **options) as process:
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 0
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        ("[visits]\nhold_second = 1", 2, "did you mean `hold_seconds`?"),
        ("[detector]\nmodel = 'none.npz'", 2, "none.npz"),
        ("[camera]\nsource = 'picamra'", 1, "the source is a video file, picamera"),
    ],
)
def test_a_fault_is_one_line_and_an_exit_status(tmp_path, settings, status, message):
    (tmp_path / "facecue.toml").write_text(settings)
    result = watch("--config", "facecue.toml", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (status, "")
    (line,) = result.stderr.splitlines()
    assert message in line


def test_check_opens_no_camera():
    assert watch("--check", "--source", "no-such-file.mp4").returncode == 0


def test_a_missing_camera_is_one_line_while_systemd_is_told_and_signals_work(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(120)
        environment = os.environ | {"NOTIFY_SOCKET": "@" + systemd.getsockname()[1:].decode()}
        with running([*WATCH, "--source", "/dev/video-absent"], tmp_path, environment) as service:
            assert systemd.recv(999) == b"READY=1"
            for _ in range(2):
                eventually(lambda: systemd.recv(999).startswith(b"WATCHDOG=1\nSTATUS=Offline"))
            for number, word in ((signal.SIGUSR1, "paused"), (signal.SIGUSR2, "resumed")):
                service.process.send_signal(number)
                eventually(lambda word=word: word in service.log())
            assert service.stop() == 0
    assert service.log().count("plug the camera in") == 1
    assert len(service.log().splitlines()) == 3


def test_help_loads_no_heavy_library():
    code = (
        "import sys, facecue.cli.watch, facecue.cli.doctor, facecue.service.doctor;"
        "sys.exit(bool({'numpy', 'cv2', 'numba', 'picamera2'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert "--source" in CliRunner().invoke(main, ["watch", "--help"]).output
