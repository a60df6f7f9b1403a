"""Checks a set-up from the install to the broker, and says how to mend what is wrong.

The heavy imports are inside the checks, since a broken install is one of the things to find.
"""

import getpass
import os
import platform
import sys
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import structs

from facecue.capture.errors import CaptureError
from facecue.capture.settings import PiPort, UsbDevice
from facecue.model.errors import ModelError
from facecue.service.settings import Settings, SettingsError, load_settings

if TYPE_CHECKING:
    from facecue.capture.frame import Frame
    from facecue.capture.source import Source
    from facecue.detect.detector import Detector

LIBRARIES = ("numpy", "cv2", "numba")
ROTATIONS = (0, 90, 180, 270)
SETTLE_SECONDS = 1.0  # A camera's exposure takes about this long to adjust.
SAMPLES = 5
SAMPLE_SECONDS = 0.3
DIM_LEVEL = 40
CLEAR_LEAD = 1.2  # Another rotation must score this many times as well as the one that is set.


@dataclass(frozen=True)
class Finding:
    """The result of one check. A message that is not "ok" gives the cause and the remedy."""

    check: str
    status: Literal["ok", "warning", "failed"]
    message: str


def examine(config: Path | None, source: str | None = None) -> Iterator[Finding]:
    """Run each check that the earlier ones leave possible."""
    yield (install := check_install())
    try:
        settings = load_settings(config, camera={} if source is None else {"source": source})
    except SettingsError as error:
        yield Finding("settings", "failed", str(error))
        return
    yield Finding("settings", "ok", str(config or "no file, so the defaults"))
    if install.status == "failed":
        return
    detector = yield from check_model(settings)
    yield (permissions := check_permissions(settings))
    if permissions.status != "failed":
        yield from check_camera(settings, detector)
    yield from check_outputs(settings)


def check_install() -> Finding:
    if sys.maxsize < 2**32:
        return Finding("install", "failed", "this Python is 32-bit; install a 64-bit OS")
    versions = [f"Python {platform.python_version()} on {platform.machine()}"]
    for name in LIBRARIES:
        try:
            versions.append(f"{name} {import_module(name).__version__}")
        except Exception as error:  # A clash of binary modules raises all sorts.
            cause = " ".join(str(error).split())[:200]
            remedy = "run the installer again"
            if name != "numpy" and "numpy" in cause.lower():
                remedy = (
                    f"it does not suit numpy {sys.modules['numpy'].__version__}; {remedy}, "
                    "which picks versions that fit the system's numpy"
                )
            return Finding("install", "failed", f"cannot import {name} ({cause}); {remedy}")
    return Finding("install", "ok", ", ".join(versions))


def check_model(settings: Settings) -> Generator[Finding, None, "Detector | None"]:
    from facecue.service.pipeline import warm_detector

    try:
        detector = warm_detector(settings.detector)
    except ModelError as error:
        yield Finding("model", "failed", str(error))
        return None
    yield Finding("model", "ok", f"{settings.detector.model} loads and runs")
    return detector


def check_permissions(settings: Settings) -> Finding:
    from facecue.capture.picamera import forbidden_node
    from facecue.capture.video import denied

    address, node = settings.camera.address(), None
    if isinstance(address, PiPort):
        node = forbidden_node()
    elif isinstance(address, UsbDevice) and address.path.exists():
        node = None if os.access(address.path, os.R_OK | os.W_OK) else address.path
    if node:
        return Finding("permissions", "failed", denied(node))
    return Finding("permissions", "ok", f"no camera device is closed to {getpass.getuser()}")


def check_camera(settings: Settings, detector: "Detector | None") -> Iterator[Finding]:
    from facecue.capture.source import open_source
    from facecue.visits.motion import is_too_dark, thumbnail

    scores = dict.fromkeys(ROTATIONS, 0.0)
    try:
        with closing(open_source(settings.camera)) as source:
            for frame in _samples(source):
                grey, size = frame.grey, frame.pixels.size
                for rotation in ROTATIONS if detector else ():
                    turned = structs.replace(settings.camera, rotation=rotation)
                    assert detector is not None
                    faces = detector.detect(replace(frame, settings=turned).grey)
                    if faces and faces[0].score >= settings.detector.threshold:
                        scores[rotation] += faces[0].score
    except CaptureError as error:
        yield Finding("camera", "failed", str(error))
        return
    searched = f"{grey.shape[1]}x{grey.shape[0]}"
    yield Finding("camera", "ok", f"gives {size[0]}x{size[1]} frames, searched at {searched}")

    level = f"mean level {grey.mean():.0f} of 255"
    if is_too_dark(thumbnail(grey)):
        remedy = "add light, and check for a lens cap or film"
        yield Finding("brightness", "failed", f"too dark ({level}); {remedy}")
        return
    if grey.mean() < DIM_LEVEL:
        yield Finding("brightness", "warning", f"dim ({level}); more light will find more faces")
    else:
        yield Finding("brightness", "ok", level)
    if detector:
        yield judge_rotation(scores, settings.camera.rotation)


def _samples(source: "Source") -> Iterator["Frame"]:
    """Up to SAMPLES frames, and at least one, spread over a second or two."""
    due, taken = None, 0
    while taken < SAMPLES:
        try:
            frame = source.read(SAMPLE_SECONDS)
        except EOFError:
            return
        if frame is None:
            continue
        if due is None:
            due = frame.clock + SETTLE_SECONDS * source.live
        if frame.clock >= due:
            yield frame
            due, taken = frame.clock + SAMPLE_SECONDS, taken + 1


def judge_rotation(scores: dict[int, float], configured: int) -> Finding:
    best = max(scores, key=lambda rotation: scores[rotation])
    if not scores[best]:
        remedy = "stand in front of the camera and run the doctor again"
        return Finding("rotation", "warning", f"unknown, as no face is in view; {remedy}")
    if scores[best] > CLEAR_LEAD * scores[configured]:
        cause = "upside down" if (best - configured) % 360 == 180 else "sideways"
        remedy = f"set `rotation = {best}` under [camera]"
        return Finding("rotation", "failed", f"faces are {cause}; {remedy}")
    return Finding("rotation", "ok", f"faces are upright with rotation = {configured}")


def check_outputs(settings: Settings) -> Iterator[Finding]:
    if settings.snapshots:
        from facecue.outputs.snapshots import check_directory

        folder = Path(settings.snapshots.directory)
        yield _verdict("snapshots", check_directory(folder), f"{folder} can be written")
    if mqtt := settings.mqtt:
        from facecue.outputs.broker import check_broker

        place = f"{mqtt.host} port {mqtt.effective_port}"
        yield _verdict("broker", check_broker(mqtt), f"{place} accepts the connection")


def _verdict(check: str, problem: str | None, fine: str) -> Finding:
    return Finding(check, "failed", problem) if problem else Finding(check, "ok", fine)
