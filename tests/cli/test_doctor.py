import json
import os
import subprocess
import sys

import numpy as np
import pytest

from facecue.service.doctor import examine
from tests.capture.clips import photo, write_clip
from tests.outputs.kit import free_port


@pytest.fixture
def check(tmp_path):
    """Examine a camera that shows one image, and return the findings by name."""

    def check(image, settings=""):
        (tmp_path / "facecue.toml").write_text(settings)
        clip = write_clip(tmp_path / "clip.avi", [np.ascontiguousarray(image)] * 2)
        return {each.check: each for each in examine(tmp_path / "facecue.toml", str(clip))}

    return check


def doctor(tmp_path, *arguments, **options):
    (tmp_path / "empty.toml").touch()
    command = [sys.executable, "-m", "facecue", "doctor", "--config", tmp_path / "empty.toml"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, **options)


def test_a_sound_set_up_passes_every_check(tmp_path):
    clip = write_clip(tmp_path / "clip.avi", [photo("astronaut")] * 20)
    result = doctor(tmp_path, "--source", clip, "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["ok"], result.stderr) == (0, True, "")
    checks = "install", "settings", "model", "permissions", "camera", "brightness", "rotation"
    assert [(c["check"], c["status"]) for c in report["checks"]] == [(c, "ok") for c in checks]


@pytest.mark.parametrize("rotation", [90, 180, 270])
@pytest.mark.parametrize("flip", ["", "flip_vertical = true"])
def test_the_rotation_that_it_names_is_the_one_that_mends(check, rotation, flip):
    image = np.rot90(photo("astronaut")[:: -1 if flip else 1], rotation // 90)
    finding = check(image, f"[camera]\n{flip}")["rotation"]
    assert finding.status == "failed"
    assert f"`rotation = {rotation}`" in finding.message
    assert check(image, f"[camera]\n{flip}\nrotation = {rotation}")["rotation"].status == "ok"


def test_an_empty_dim_or_black_view(check):
    assert "stand in front" in check(photo("coffee"))["rotation"].message
    assert check(photo("astronaut") // 5)["brightness"].status == "warning"
    black = check(photo("astronaut") * 0)["brightness"]
    assert (black.status, black.message[:8]) == ("failed", "too dark")


def test_a_bad_model_folder_and_broker_are_each_reported(check, tmp_path):
    findings = check(
        photo("astronaut"),
        f"[detector]\nmodel = 'none.npz'\n[snapshots]\ndirectory = '{tmp_path}/clip.avi/shots'\n"
        f"[mqtt]\nhost = '127.0.0.1'\nport = {free_port()}\nusername = 'a'\npassword = 'sesame@#'",
    )
    failed = {name for name, finding in findings.items() if finding.status == "failed"}
    assert failed == {"model", "snapshots", "broker"}
    assert "sesame" not in str(findings)


def test_bad_settings_stop_the_checks(check):
    assert "did you mean `fps`" in check(photo("coffee"), "[camera]\nfsp = 5")["settings"].message


@pytest.mark.parametrize(
    ("module", "error", "remedy"),
    [
        ("picamera2", "ValueError('numpy.dtype size changed')", "pip uninstall numpy"),
        ("cv2", "ImportError('numpy.core.multiarray failed to import')", "does not suit numpy"),
        ("numpy", "ImportError('libopenblas.so.0: no such file')", "run the installer again"),
    ],
)
def test_a_clash_of_binary_modules_is_explained(tmp_path, module, error, remedy):
    (tmp_path / f"{module}.py").write_text(f"raise {error}")
    result = doctor(tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert (result.returncode, result.stderr) == (1, "")
    (line,) = (line for line in result.stdout.splitlines() if line.startswith("failed"))
    assert remedy in line
