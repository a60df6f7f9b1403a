"""What OpenCV decodes: video files, network streams and USB cameras."""

import logging
import os
import socket
import time
from pathlib import Path

import cv2

from facecue.capture.errors import CaptureError
from facecue.capture.frame import DecodedPixels, Frame
from facecue.capture.settings import CameraSettings, Stream, UsbDevice

log = logging.getLogger(__name__)

ASSUMED_FPS = 25
DECODER_THREADS = 2  # Each thread delays a live picture by one more frame.
MISSING_SECONDS = 2  # A sound track may outlast the pictures a little.


class VideoFile:
    """Every frame of a file, on the file's own clock, as fast as it is read."""

    live = False
    dropped_frames = 0
    wedged = False

    def __init__(self, path: Path, settings: CameraSettings) -> None:
        try:
            # An open file, since FFmpeg reads meaning into a name that holds : or %.
            self._file = path.open("rb")
        except OSError as error:
            raise CaptureError(
                f"cannot read {str(path)!r}: {error.strerror}; the source is a video file, "
                "picamera, a device such as /dev/video0, or an rtsp:// address"
            ) from None
        _silence_opencv()
        self._name = repr(str(path))
        self._settings = settings
        self._capture = cv2.VideoCapture(self._file, cv2.CAP_FFMPEG, [])
        fps = self._capture.get(cv2.CAP_PROP_FPS)
        self._period = 1 / (fps if 0 < fps <= 1000 else ASSUMED_FPS)
        self._position: float | None = None

    def read(self, timeout: float) -> Frame:
        """The next frame. Raises EOFError after the last."""
        found, image = self._capture.read()
        if not found:
            if self._position is None:
                raise CaptureError(f"{self._name} is not a video that FFmpeg can decode")
            promised = self._capture.get(cv2.CAP_PROP_FRAME_COUNT) * self._period
            if promised > self._position + self._period + MISSING_SECONDS:
                log.warning(
                    "%s stops at %.1f s of %.1f s; is it damaged?",
                    *(self._name, self._position, promised),
                )
            raise EOFError
        position = max(0.0, self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
        if self._position is not None and position <= self._position:
            position = self._position + self._period  # A bare H.264 file has no timestamps.
        self._position = position
        return Frame(DecodedPixels(image), self._settings, position, position)

    def close(self) -> None:
        self._capture.release()
        self._file.close()


class OpenCvCamera:
    """An open network stream or USB camera."""

    def __init__(self, capture: cv2.VideoCapture, timeout: float, silent: str) -> None:
        self._capture = capture
        self._timeout = timeout
        self._silent = silent

    def read(self) -> tuple[DecodedPixels, float]:
        began = time.monotonic()
        found, image = self._capture.read()
        now = time.monotonic()
        # At its deadline FFmpeg hands over an old frame that the decoder still held.
        if not found or now - began >= self._timeout:
            raise CaptureError(self._silent)
        return DecodedPixels(image), now

    def close(self) -> None:
        self._capture.release()


def open_stream(stream: Stream, settings: CameraSettings) -> OpenCvCamera:
    _silence_opencv()
    name = f"{stream.host} port {stream.port}"
    # OpenCV never says why it failed, so learn first whether anything listens.
    try:
        socket.create_connection((stream.host, stream.port), settings.timeout_seconds).close()
    except (OSError, UnicodeError) as error:
        raise CaptureError(
            f"cannot reach {name}: {getattr(error, 'strerror', None) or error}; "
            "check the address, and that the camera is on and has its stream enabled"
        ) from None
    milliseconds = round(settings.timeout_seconds * 1000)
    options = {
        cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: 2 * milliseconds,  # It waits for a key frame too.
        cv2.CAP_PROP_READ_TIMEOUT_MSEC: milliseconds,
        cv2.CAP_PROP_N_THREADS: DECODER_THREADS,
    }
    capture = cv2.VideoCapture(
        stream.url, cv2.CAP_FFMPEG, [number for pair in options.items() for number in pair]
    )
    if not capture.isOpened():
        raise CaptureError(
            f"{name} answers but gives no video; check the stream's path, user name and password"
        )
    return OpenCvCamera(
        capture,
        settings.timeout_seconds,
        f"{name} stopped sending video; check the camera and the network",
    )


def open_usb(device: UsbDevice, settings: CameraSettings) -> OpenCvCamera:
    _silence_opencv()
    path = device.path
    try:
        os.close(os.open(path, os.O_RDWR | os.O_NONBLOCK))
    except PermissionError:
        raise CaptureError(denied(path)) from None
    except OSError as error:
        raise CaptureError(
            f"cannot open {path}: {error.strerror}; "
            "plug the camera in, or find its name with `ls /dev/v4l/by-id`"
        ) from None
    # OpenCV takes this deadline from nowhere else, and only once.
    os.environ.setdefault(
        "OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(max(1, round(settings.timeout_seconds)))
    )
    capture = cv2.VideoCapture(str(path), cv2.CAP_V4L2)
    remedy = f"`sudo fuser -v {path}` names any program that is using it"
    if not capture.isOpened():
        raise CaptureError(f"{path} is busy or is not a camera; {remedy}")
    # These are wishes: the driver picks the nearest that it has. USB 2 needs MJPEG above VGA.
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, settings.width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.height)
    capture.set(cv2.CAP_PROP_FPS, settings.fps)
    return OpenCvCamera(
        capture,
        settings.timeout_seconds,
        f"{path} gives no frames; check its cable and power; {remedy}",
    )


def denied(path: Path) -> str:
    return (
        f"no permission to use {path}; "
        "run `sudo usermod -aG video USER` for the user that runs facecue, and log in again"
    )


def _silence_opencv() -> None:
    """Its warnings would repeat at every retry, and can quote an address with its password."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    if "OPENCV_LOG_LEVEL" not in os.environ:
        getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # It moved after OpenCV 4.11.
